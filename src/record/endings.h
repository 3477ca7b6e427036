/*
 * Finds out how each sampled process ends, for the back ends that cannot see that in the kernel.
 *
 * Only a parent or a tracer is told a status. For any other process it stands in /proc until the
 * parent has taken it, and from Linux 6.15 a pidfd keeps it after that. A status that is missed is
 * left out.
 */
#pragma once

#include "process/registry.h"
#include "process/source.h"
#include "record/launch.h"

/* `launch` may be NULL. Step it after the sampler. */
struct source *endings_create(struct registry *registry, const struct launch *launch);

/* Takes whatever waitpid has said, also of a thread or of a stop. */
void endings_take_status(struct source *source, pid_t pid, int status);

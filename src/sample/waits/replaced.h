/*
 * A call goes on waiting for its file after another thread has closed the descriptor, and the
 * number may then be given to another file. The kernel shows only what the number stands for now,
 * so this looks for signs that the call began with something else.
 */
#pragma once

#include "process/registry.h"
#include "target/proc/descriptors.h"
#include "unwind/snapshot.h"

/* `snapshot` has the blocked thread's stack, and `now` is what its descriptors stand for. */
bool descriptor_is_replaced(struct thread *thread, const struct schedule *schedule,
                            const struct blocked_call *call, const struct snapshot *snapshot,
                            const struct descriptors *now);

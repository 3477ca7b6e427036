/* A thread of a core, in the terms of the host's architecture, whichever the core's is. */
#pragma once

#include "dump/dump.h"
#include "target/core.h"

/* Fills in a zeroed `copy`. */
void dump_copy_core_thread(struct dump *dump, struct process *process,
                           const struct core_thread *thread, struct dump_thread *copy);

/* The spans, suspended asyncio tasks and greenlets of a dump, which are read while the process
 * runs. */
#pragma once

#include "dump/dump.h"

/* After its threads have been decoded. */
void dump_read_suspended(struct dump *dump, struct process *process, struct dump_process *copy);

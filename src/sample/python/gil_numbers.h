/* Tells the GILs of a process apart; see capture/gil_number.h. */
#pragma once

#include "sample/tracker.h"

/* Of the GIL that the thread holds. */
uint32_t gil_number_held(struct process *process, const struct snapshot *snapshot);

/* Of the GIL that the futex at `address` is part of. */
uint32_t gil_number_awaited(struct process *process, const struct snapshot *snapshot,
                            uint64_t address);

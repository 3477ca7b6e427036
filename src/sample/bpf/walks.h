/* pyweft's side of the kernel's walk along native frames. See abi/walk/frame_walk.h. */
#pragma once

#include "sample/tracker.h"

struct walk_tally {
    uint64_t stacks, walked;
    uint64_t different; /* under UNWIND_CHECK */
};

/* Does decoder_unwind, and teaches the kernel what it lacked. `needed_size` is the ring_sample's.
 */
void walks_unwind(struct walk_tally *tally, struct step_slot *steps, struct decoder *decoder,
                  const struct process *process, struct snapshot *snapshot, size_t needed_size);

void walk_tally_tell(const struct walk_tally *tally, struct tracker *tracker);

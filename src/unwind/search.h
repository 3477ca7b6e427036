/* Shared by search.c and the part of the search that knows what an architecture's frames look like.
 */
#pragma once

#include "unwind/unwinder.h"

enum {
    SEARCH_RANGE = 64 << 10,
    WORD = sizeof(uint64_t),
};

struct search {
    struct unwinder *unwinder;
    const struct registers *registers;
    const struct location *location;
    size_t frame_count; /* with the frame whose caller is sought */
    /* Unwinds by rules from a candidate, to see whether it leads to the root. */
    enum loss_cause (*unwind)(struct unwinder *unwinder, struct registers from, bool interrupted);
};

/* Whether the address follows a call that can have led to the frame's function. */
bool search_can_lead_here(const struct search *search, uint64_t return_address, bool by_tail_call);

/* Then what lies above the frame is left over from earlier calls, and its callers are elsewhere. */
bool search_has_switched_stack(const struct search *search);

/* Notes whether the caller that was found through `slot` may be a more distant one. */
void search_note_doubt(const struct search *search, uint64_t from, uint64_t slot);

/* Keeps the frames from `caller` outwards if they reach the root. */
bool search_try_caller(const struct search *search, struct registers caller);

/* Tries the likely callers, the likeliest first. In arch/. */
bool arch_search(const struct search *search);

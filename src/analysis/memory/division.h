/* What one reading of a process's resident size is made of. */
#pragma once

#include "analysis/memory/footprint.h"
#include "analysis/memory/usage.h"

/* `live`, `held` and `other` add up to the reading's anonymous and shared pages. */
struct division {
    struct size_reading reading;
    struct estimate live; /* allocations, as far as they fit into that */
    uint64_t untouched;   /* the rest of those, which is not resident */
    /* What fits beside them of all that has been freed since most was live; an upper bound. */
    uint64_t held;
    uint64_t other;
};

struct division division_of(const struct view *view, process_id process,
                            struct size_reading reading);

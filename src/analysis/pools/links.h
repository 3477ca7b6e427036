/*
 * Finds the Python line that each sample of a pool thread works for.
 *
 *     main thread    etl.py:8 > collect > polars.so > futex        waits from 1.0 s to 2.3 s
 *     worker         polars.so > polars.so                         runs at 1.7 s
 *
 * The worker's sample is linked to etl.py:8, because that thread is inside a call into the same
 * library at that time. A thread that mostly runs while nobody is inside its libraries has work of
 * its own, and none of its samples is linked.
 */
#pragma once

#include "capture/read/reader.h"

struct pool_link {
    uint64_t sample; /* its place in a pass over the samples, from 0 */
    stack_id line;   /* the caller's stack, up to its innermost Python frame */
    stack_id work;   /* the sample's own stack */
};

typedef VECTOR(struct pool_link) pool_links;

/*
 * `links` is empty, and gets them in the order of their samples, and then those of
 * allocations and page faults (capture/value_graft.h).
 */
void find_pool_links(const struct capture *capture, pool_links *links);

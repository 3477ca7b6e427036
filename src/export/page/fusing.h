/* Makes a list of segments shorter, and keeps its sums. */
#pragma once

#include "export/page/segment_list.h"

enum {
    STATUS_FUSED = 1 << 2 /* a bit of a segment's status: its place and order are not real */
};

/*
 * Copies `count` segments of one thread to `out`. Of those that lie within `resolution_ns`, the
 * ones with the same node and status become one. `latest` has an element for each node, which
 * starts at 0 and is left so. Details are added up if they are calls, and otherwise dropped.
 */
void fuse_segments(struct segment_reader *in, size_t count, uint64_t resolution_ns, bool are_calls,
                   uint32_t *latest, struct segment_list *out);

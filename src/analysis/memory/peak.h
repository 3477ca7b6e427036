/* When most memory was live. */
#pragma once

#include "analysis/view.h"

struct level_change {
    uint64_t time_ns;
    uint64_t bytes; /* modulo 2^64 */
    process_id process;
};

typedef VECTOR(struct level_change) level_changes;

/*
 * Fills an empty list, in time order, with how the live memory of the view's threads changes up to
 * and including `until_ns`. Blocks from before its time range come at the start of that.
 */
void live_changes_find(const struct view *view, uint64_t until_ns, level_changes *changes);

struct live_peak {
    uint64_t time_ns, bytes;
};

/*
 * The first highest point of the view's threads together, from the start of its time range up to
 * and including `until_ns`. `only` is a process, or 0 for all.
 */
struct live_peak live_peak_find(const struct view *view, process_id only, uint64_t until_ns);

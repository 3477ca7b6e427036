/* A capture's `gc` events, by generation and by the stack that set them off. */
#pragma once

#include "analysis/topics/rows.h"

enum {
    GC_UNKNOWN_GENERATION = 3
};

struct gc_pause {
    uint64_t time_ns, duration_ns;
    thread_id thread;
    stack_id stack;
    uint32_t generation;
    int64_t collected; /* or -1 */
    bool is_estimated;
};

/* A row's first key is its generation. These are its `sums`. */
enum {
    GC_ESTIMATED_NS,
    GC_COLLECTED,
};

struct gc_analysis {
    uint64_t count, total_ns, estimated_ns;
    struct rows generations; /* in their order */
    struct rows stacks;      /* by generation and place */
    VECTOR(struct gc_pause) longest;
};

void gc_analysis_init(struct gc_analysis *gc, const struct view *view, size_t longest_count);

/* Accepts a zeroed one. */
void gc_analysis_deinit(struct gc_analysis *gc);

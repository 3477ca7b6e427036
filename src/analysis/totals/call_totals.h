/*
 * A view's traced calls, added up by function and by stack. The tracer's own cost is taken out, and
 * a garbage collection counts as a callee of the call that it interrupted.
 */
#pragma once

#include "analysis/time/event_list.h"
#include "analysis/view.h"

#define COLLECTION_NAME "[garbage collection]"

/* Inherited calls are not counted, and unfinished ones have no part in the durations. */
struct call_stats {
    uint64_t calls, unfinished;
    uint64_t sum_ns, min_ns, max_ns;
};

static inline void call_stats_add(struct call_stats *stats, uint64_t ns, bool finished)
{
    stats->calls++;
    if (!finished) {
        stats->unfinished++;
        return;
    }
    stats->sum_ns += ns;
    stats->min_ns = stats->calls - stats->unfinished == 1 ? ns : MIN(stats->min_ns, ns);
    stats->max_ns = MAX(stats->max_ns, ns);
}

static inline uint64_t call_stats_mean(const struct call_stats *stats)
{
    return stats->calls > stats->unfinished ? stats->sum_ns / (stats->calls - stats->unfinished)
                                            : 0;
}

struct function_calls {
    uint64_t self, total;
    struct call_stats stats;

    uint32_t open; /* used while adding up */
};

struct call_totals {
    struct function_calls *functions; /* by function id; to free */
    size_t function_count;
    uint64_t total_ns, calls;
    uint64_t overhead_ns; /* what has been taken out of `total_ns` */
};

/* A recursion can have as many paths as calls, so a whole tree may be as large as the trace. */
enum tree_shape {
    TREE_NONE, /* for a flat table: memory follows only the number of functions */
    TREE_WHOLE,
    /*
     * Each of the user's own functions is a root, as is each Python function outside them, and has
     * only a few levels below it. Its size then follows the program, and not the run.
     */
    TREE_SHALLOW,
};

/* Also adds the calls to `tree`, by site. */
struct call_totals call_totals_of(struct view *view, struct call_tree *tree, enum tree_shape shape);

/* For whoever needs to know when each part of the totals happened. */
struct call_visitor {
    /* `counts` is false for an inherited call. `above_python` is as in a call_item. */
    void (*enter)(struct call_visitor *visitor, site_id site, bool counts, bool above_python);
    void (*leave)(struct call_visitor *visitor, enum call_ending ending);
    /*
     * Self time of the innermost call, of which the first `cost_ns` are the tracer's. One follows
     * each entry, though it may be empty.
     */
    void (*spend)(struct call_visitor *visitor, uint64_t start_ns, uint64_t ns, uint64_t cost_ns);
};

/* One thread's calls and collections, in time order. */
void call_totals_visit(struct view *view, const struct event_list *events, thread_id thread,
                       struct call_visitor *visitor);

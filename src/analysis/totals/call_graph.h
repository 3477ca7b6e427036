/* Who calls whom: a breakdown's tree with all calls between the same two entries merged. */
#pragma once

#include "analysis/totals/breakdown.h"

/* `total` and `outer_calls` count a recursion once. */
struct graph_figures {
    uint64_t calls, outer_calls, self, total;
    uint32_t open; /* while adding up */
};

struct graph_edge {
    uint32_t caller, callee;      /* keys of the breakdown */
    struct graph_figures figures; /* of the callee, when called from there */
};

struct call_graph {
    struct profile profile;
    struct breakdown breakdown;      /* by function */
    struct graph_figures *entries;   /* by key */
    VECTOR(struct graph_edge) edges; /* by callee, then by caller */
};

void call_graph_init(struct call_graph *graph, const struct capture *capture,
                     const struct view_options *options);
void call_graph_deinit(struct call_graph *graph);

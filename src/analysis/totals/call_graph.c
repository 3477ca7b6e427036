#include "analysis/totals/call_graph.h"

#include "base/cleanup.h"

static void visit(struct graph_figures *figures, const struct call_node *node, bool leaving)
{
    if (leaving) {
        figures->open--;
        return;
    }
    figures->calls += node->calls;
    figures->self += node->self;
    if (!figures->open++) {
        figures->outer_calls += node->calls;
        figures->total += node->total;
    }
}

DEFINE_ORDER(compare_edges, struct graph_edge,
             COMPARE(a->callee, b->callee) ?: COMPARE(a->caller, b->caller))

void call_graph_init(struct call_graph *graph, const struct capture *capture,
                     const struct view_options *options)
{
    *graph = (struct call_graph){0};
    profile_init(&graph->profile, capture, options, TREE_WHOLE);
    breakdown_init(&graph->breakdown, &graph->profile, GROUP_FUNCTIONS);
    graph->entries = xcalloc(graph->breakdown.entries.size, sizeof *graph->entries);
    const struct call_tree *tree = &graph->breakdown.tree;
    cleanup(map_deinit) struct map numbers = {0}; /* caller << 32 | callee -> index + 1 */
    for (struct call_walk walk = {.tree = tree}; call_walk_next(&walk);) {
        const struct call_node *node = call_tree_node(tree, walk.node);
        visit(&graph->entries[node->key], node, walk.leaving);
        if (!node->parent)
            continue;
        uint32_t caller = call_tree_node(tree, node->parent)->key;
        uint64_t pair = (uint64_t)caller << 32 | node->key, number = map_get(&numbers, pair);
        if (!number) {
            vector_push(&graph->edges, (struct graph_edge){.caller = caller, .callee = node->key});
            map_put(&numbers, pair, number = graph->edges.size);
        }
        visit(&graph->edges.data[number - 1].figures, node, walk.leaving);
    }
    vector_sort(&graph->edges, compare_edges);
}

void call_graph_deinit(struct call_graph *graph)
{
    free(graph->entries);
    vector_deinit(&graph->edges);
    breakdown_deinit(&graph->breakdown);
    profile_deinit(&graph->profile);
}

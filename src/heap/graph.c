#include "heap/graph.h"

void graph_deinit(struct heap_graph *graph)
{
    vector_deinit(&graph->nodes);
    vector_deinit(&graph->edges);
    vector_deinit(&graph->roots);
    intern_deinit(&graph->types);
    intern_deinit(&graph->names);
    map_deinit(&graph->keys);
    map_deinit(&graph->large_sizes);
    buffer_deinit(&graph->addresses);
    buffer_deinit(&graph->buffers);
}

void graph_add_root(struct heap_graph *graph, enum root_kind kind, uint32_t name)
{
    vector_push(&graph->nodes, (struct heap_node){.first_edge = (uint32_t)graph->edges.size});
    vector_push(&graph->roots, (struct heap_root){kind, name});
}

uint64_t graph_memory_needed(uint64_t node_count, uint64_t edge_count)
{
    enum {
        ANALYSIS_BYTES_A_NODE = 16 /* struct heap_paths, and the node's holder or its --why path */
    };
    return node_count * (sizeof(struct heap_node) + ANALYSIS_BYTES_A_NODE) +
           edge_count * sizeof(struct heap_edge);
}

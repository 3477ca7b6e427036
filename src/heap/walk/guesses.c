#include "heap/walk/guesses.h"

void guesses_drop_refuted(struct walk *walk)
{
    struct heap_graph *graph = walk->graph;
    int32_t *unexplained = walk->unexplained.data;
    VECTOR(uint32_t) guessed = {0}; /* edges */
    uint32_t kept = 0;
    for (uint32_t node = 0; node < graph->nodes.size; node++) {
        uint32_t first = kept;
        graph_for_each_edge(edge, graph, node)
        {
            if (label_kind(edge->label) == EDGE_GUESS) {
                if (unexplained[edge->target] == 0 || edge->target == node)
                    continue;
                vector_push(&guessed, kept);
            }
            graph->edges.data[kept++] = *edge;
        }
        graph->nodes.data[node].first_edge = first;
    }
    graph->edges.size = kept;

    /* The objects' guesses come first. Roots have most of the stale words, in caches and free
     * lists. */
    uint32_t first_of_roots = graph_edges_end(graph, graph_object_count(graph) - 1);
    vector_for_each(edge, &guessed) {
        uint32_t target = graph->edges.data[*edge].target;
        if (*edge < first_of_roots)
            unexplained[target]--;
        else if (unexplained[target] <= 0)
            vector_push(&walk->doubted_edges, *edge);
    }
    vector_for_each(edge, &guessed)
        unexplained[graph->edges.data[*edge].target] -= *edge >= first_of_roots;
    vector_deinit(&guessed);
}

void guesses_drop_doubted(struct walk *walk, const struct heap_paths *paths)
{
    struct heap_graph *graph = walk->graph;
    uint32_t kept = graph_edges_end(graph, graph_object_count(graph) - 1);
    size_t next = 0;
    for (uint32_t root = graph_object_count(graph); root < graph->nodes.size; root++) {
        uint32_t first = kept;
        graph_for_each_edge(edge, graph, root)
        {
            bool is_doubted = next < walk->doubted_edges.size &&
                              walk->doubted_edges.data[next] == edge - graph->edges.data;
            next += is_doubted;
            if (!is_doubted || paths->parents[edge->target] == root)
                graph->edges.data[kept++] = *edge;
        }
        graph->nodes.data[root].first_edge = first;
    }
    graph->edges.size = kept;
}

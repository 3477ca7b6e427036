#include "heap/walk/attributes.h"

#include "base/cleanup.h"
#include "heap/walk/types.h"

static bool affords_edges(struct walk *walk, uint32_t node)
{
    return walk_afford(walk, graph_edges_end(walk->graph, node) -
                                 walk->graph->nodes.data[node].first_edge);
}

/* `names` maps a key's node to 1 + its name. */
static void name_values(struct walk *walk, uint32_t dict, struct map *names)
{
    if (!affords_edges(walk, dict))
        return;
    graph_for_each_edge(edge, walk->graph, dict)
    {
        if (label_kind(edge->label) != EDGE_VALUE)
            continue;
        uint32_t key = label_number(edge->label);
        uint64_t name = map_get(names, key);
        if (!name) {
            name = 1 + (uint64_t)name_of_string(walk, index_address(&walk->index, key));
            map_put(names, key, name);
        }
        if (name > 1)
            edge->label = edge_label(EDGE_ATTRIBUTE, name - 1);
    }
}

/* A key is an object that the thread's state holds, or in older versions a weak reference to one.
 */
static uint32_t name_of_thread(struct walk *walk, uint64_t key)
{
    uint64_t name = map_get(&walk->thread_keys, key);
    if (!name)
        name = map_get(&walk->thread_keys, walk_word(walk, key + walk->object_head));
    return name ? (uint32_t)name : graph_name(walk->graph, "in a thread");
}

static void name_threads(struct walk *walk, uint32_t table, struct map *names)
{
    if (table == NO_NODE || !affords_edges(walk, table))
        return;
    graph_for_each_edge(edge, walk->graph, table)
    {
        if (label_kind(edge->label) != EDGE_VALUE)
            continue;
        uint64_t key = index_address(&walk->index, label_number(edge->label));
        edge->label = edge_label(EDGE_INTERNAL, name_of_thread(walk, key));
        name_values(walk, edge->target, names);
    }
}

void name_attributes(struct walk *walk)
{
    struct heap_graph *graph = walk->graph;
    cleanup(map_deinit) struct map names = {0};
    vector_for_each(table, &walk->thread_tables)
        name_threads(walk, index_find(&walk->index, *table), &names);
    uint32_t end = graph->nodes.data[graph_object_count(graph)].first_edge;
    for (uint32_t i = 0; i < end; i++) {
        if (label_kind(graph->edges.data[i].label) == EDGE_NAMESPACE)
            name_values(walk, graph->edges.data[i].target, &names);
    }
}

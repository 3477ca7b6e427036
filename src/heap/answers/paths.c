#include "heap/answers/paths.h"

#define UNREACHED UINT32_MAX

enum {
    IS_EXPANDED = NODE_LIMIT + 1, /* in `order`, for a while */
    UNSPELLED_LIMIT = 2,
};

struct guess {
    uint32_t source, target;
};

struct search {
    const struct heap_graph *graph;
    struct heap_paths *paths;
    uint32_t done, count; /* of `order` */
    VECTOR(struct guess) guesses;
};

static inline void reach(struct search *search, uint32_t node, uint32_t parent)
{
    if (search->paths->parents[node] != UNREACHED)
        return;
    search->paths->parents[node] = parent;
    search->paths->order[search->count++] = node;
}

/* An edge that is not spelled makes a path no longer, so its target does not wait its turn. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by UNSPELLED_LIMIT */
static void expand(struct search *search, uint32_t node, int depth)
{
    graph_for_each_edge(edge, search->graph, node)
    {
        if (search->paths->parents[edge->target] != UNREACHED)
            continue;
        if (label_kind(edge->label) == EDGE_GUESS) {
            vector_push(&search->guesses, (struct guess){node, edge->target});
            continue;
        }
        reach(search, edge->target, node);
        if (label_kind(edge->label) == EDGE_NAMESPACE && depth < UNSPELLED_LIMIT &&
            node < graph_object_count(search->graph)) {
            search->paths->order[search->count - 1] |= IS_EXPANDED;
            expand(search, edge->target, depth + 1);
        }
    }
}

/* Breadth first. Guesses wait until the certain edges lead no further. */
static void spread(struct search *search)
{
    while (search->done < search->count) {
        for (; search->done < search->count; search->done++) {
            uint32_t *entry = &search->paths->order[search->done];
            if (*entry & IS_EXPANDED)
                *entry &= ~(uint32_t)IS_EXPANDED;
            else
                expand(search, *entry, 0);
        }
        vector_for_each(guess, &search->guesses)
            reach(search, guess->target, guess->source);
        search->guesses.size = 0;
    }
}

/* Garbage is made of cycles, so a path into it starts at any object that leads on. */
static void reach_garbage(struct search *search)
{
    const struct heap_graph *graph = search->graph;
    uint32_t root = (uint32_t)graph->nodes.size - 1;
    for (int takes_leaves = 0; takes_leaves <= 1; takes_leaves++) {
        for (uint32_t node = 0; node < root && search->count < graph->nodes.size; node++) {
            if (search->paths->parents[node] != UNREACHED ||
                (!takes_leaves &&
                 graph->nodes.data[node].first_edge == graph_edges_end(graph, node)))
                continue;
            reach(search, node, root);
            spread(search);
        }
    }
}

static void weigh(const struct heap_graph *graph, struct heap_paths *paths)
{
    for (size_t i = graph->nodes.size; i-- > 0;) {
        uint32_t node = paths->order[i], parent = paths->parents[node];
        uint64_t weight =
            paths->weights[node] + (graph_size(graph, node) + WEIGHT_UNIT / 2) / WEIGHT_UNIT;
        paths->weights[node] = (uint32_t)MIN(weight, UINT32_MAX);
        if (parent != NO_NODE)
            paths->weights[parent] = (uint32_t)MIN(paths->weights[parent] + weight, UINT32_MAX);
    }
}

void paths_find(const struct heap_graph *graph, struct heap_paths *paths)
{
    size_t count = graph->nodes.size;
    paths->parents = memset(xmalloc(count * sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
    paths->order = xmalloc(count * sizeof(uint32_t));
    paths->weights = xcalloc(count, sizeof(uint32_t));
    struct search search = {.graph = graph, .paths = paths};
    uint32_t node = graph_object_count(graph);
    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        for (; node < count && graph_root(graph, node)->kind == kind; node++)
            reach(&search, node, NO_NODE);
        spread(&search);
    }
    reach_garbage(&search);
    vector_deinit(&search.guesses);
    weigh(graph, paths);
}

void paths_deinit(struct heap_paths *paths)
{
    free(paths->parents);
    free(paths->order);
    free(paths->weights);
    *paths = (struct heap_paths){0};
}

uint32_t paths_label(const struct heap_graph *graph, const struct heap_paths *paths, uint32_t node)
{
    uint32_t label = edge_label(EDGE_NAMESPACE, 0);
    graph_for_each_edge(edge, graph, paths->parents[node])
    {
        if (edge->target != node)
            continue;
        label = edge->label;
        if (label_kind(label) != EDGE_GUESS)
            break;
    }
    return label;
}

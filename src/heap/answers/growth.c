#include "heap/answers/growth.h"

#include "base/cleanup.h"
#include "base/text/text.h"
#include "heap/answers/spelling.h"

enum {
    DEPTH_LIMIT = 64,
    LEAST_WEIGHT = 256 / WEIGHT_UNIT, /* what is lighter is as good as absent */
};

struct matcher {
    const struct heap_graph *base;
    const struct heap_paths *paths;
    struct intern_table prefixes; /* of the holders' paths */
    size_t prefix_count;
    struct map wanted; /* a whole path's id -> its holder */
    struct map visited;
    uint32_t *nodes; /* of each holder, in the base */
    struct buffer path;
};

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static void match(struct matcher *matcher, uint32_t node, size_t depth)
{
    uint32_t id = intern(&matcher->prefixes, buffer_str(&matcher->path), NULL);
    if (id > matcher->prefix_count || depth == DEPTH_LIMIT || map_get(&matcher->visited, node))
        return;
    map_put(&matcher->visited, node, true);
    uint64_t holder = map_get(&matcher->wanted, id);
    if (holder && matcher->nodes[holder] == NO_NODE)
        matcher->nodes[holder] = node;
    size_t size = matcher->path.size;
    graph_for_each_edge(edge, matcher->base, node)
    {
        if (matcher->paths->weights[edge->target] < LEAST_WEIGHT ||
            matcher->paths->parents[edge->target] != node)
            continue;
        spell_edge(matcher->base, node, edge->label, &matcher->path);
        match(matcher, edge->target, depth + 1);
        matcher->path.size = size;
    }
}

void holders_match(const struct heap_graph *graph, const struct heap_paths *paths,
                   const struct holders *holders, const struct heap_graph *base,
                   const struct heap_paths *base_paths, struct holders *earlier)
{
    auto_free uint32_t *nodes = xcalloc(holders->list.size, sizeof *nodes);
    struct matcher matcher = {.base = base, .paths = base_paths, .nodes = nodes};
    for (size_t i = 0; i < holders->list.size; i++) {
        nodes[i] = NO_NODE;
        if (i == HOLDER_NONE)
            continue;
        auto_free char *text = spell_path(graph, paths, holders->list.data[i].node).text;
        for (size_t size = 0; text[size]; size++) {
            if (text[size] == '.' || text[size] == '[')
                intern(&matcher.prefixes, (struct str){text, size}, NULL);
        }
        map_put(&matcher.wanted, intern(&matcher.prefixes, str_from(text), NULL), i);
    }
    matcher.prefix_count = matcher.prefixes.items.size;
    for (uint32_t root = graph_object_count(base); root < base->nodes.size; root++) {
        matcher.path.size = 0;
        text_put(&matcher.path, intern_get(&base->names, graph_root(base, root)->name).data);
        match(&matcher, root, 0);
    }
    holders_measure(base, base_paths, nodes, holders->list.size, earlier);
    intern_deinit(&matcher.prefixes);
    map_deinit(&matcher.wanted);
    map_deinit(&matcher.visited);
    buffer_deinit(&matcher.path);
}

#include "heap/answers/why.h"

#include "base/cleanup.h"
#include "base/text/text.h"

enum {
    DEPTH_LIMIT = 32,
    PATTERN_LIMIT = 1 << 18,
    /* A node's state, until it is 2 more than its pattern's index. */
    IS_UNUSED = 0,
    IS_PENDING = 1,
    FIRST_PATTERN = 2,
};

/* Stands for any further edges. No edge with this kind has a number. */
#define ANY_EDGES edge_label(EDGE_NAMESPACE, 1)

/* A path with [*] for its items. The patterns form a tree. */
struct pattern {
    uint32_t parent, label, depth;
    uint32_t source; /* a node that has such an edge; or at depth 0, the root */
    struct tally tally;
};

struct finder {
    const struct heap_graph *graph;
    VECTOR(struct pattern) patterns;
    struct map children; /* a pattern and a label -> 1 + the pattern that they make */
};

void common_paths_deinit(common_paths *found)
{
    vector_for_each(each, found)
        free(each->path.text);
    vector_deinit(found);
}

static uint32_t generalise(const struct heap_graph *graph, uint32_t label)
{
    bool is_any = label_kind(label) == EDGE_ITEM ||
                  (label_kind(label) == EDGE_VALUE && !map_get(&graph->keys, label_number(label)));
    return is_any ? edge_label(EDGE_MEMBER, MEMBER_ANY) : label;
}

static uint32_t extend(struct finder *finder, uint32_t parent, uint32_t source, uint32_t label)
{
    const struct pattern *last = &finder->patterns.data[parent];
    label = generalise(finder->graph, label);
    if (label_kind(label) == EDGE_NAMESPACE || last->label == ANY_EDGES)
        return parent;
    /* In a linked list, .next.next stands for every longer run too. */
    if (label_kind(label) != EDGE_MEMBER && last->depth > 1 && label == last->label &&
        label == finder->patterns.data[last->parent].label)
        return parent;
    uint64_t child = map_get(&finder->children, (uint64_t)parent << 32 | label);
    if (!child && (last->depth >= DEPTH_LIMIT || finder->patterns.size >= PATTERN_LIMIT)) {
        label = ANY_EDGES;
        child = map_get(&finder->children, (uint64_t)parent << 32 | label);
    }
    if (child)
        return (uint32_t)child - 1;
    struct pattern added = {parent, label, last->depth + 1, .source = source};
    vector_push(&finder->patterns, added);
    map_put(&finder->children, (uint64_t)parent << 32 | label, finder->patterns.size);
    return (uint32_t)finder->patterns.size - 1;
}

static void match_children(struct finder *finder, const struct heap_paths *paths, uint32_t node,
                           uint32_t *states)
{
    for (int takes_guesses = 0; takes_guesses <= 1; takes_guesses++) {
        graph_for_each_edge(edge, finder->graph, node)
        {
            if (states[edge->target] == IS_PENDING && paths->parents[edge->target] == node &&
                (takes_guesses || label_kind(edge->label) != EDGE_GUESS)) {
                states[edge->target] =
                    FIRST_PATTERN + extend(finder, states[node] - FIRST_PATTERN, node, edge->label);
            }
        }
    }
}

static struct spelled_path spell_pattern(const struct finder *finder, const struct pattern *pattern)
{
    const struct heap_graph *graph = finder->graph;
    const struct pattern *edges[DEPTH_LIMIT + 1];
    size_t count = 0;
    for (; pattern->depth; pattern = &finder->patterns.data[pattern->parent])
        edges[count++] = pattern;
    const struct heap_root *root = graph_root(graph, pattern->source);
    struct spelled_path path = {.root = root->kind};
    struct buffer text = {0};
    text_put(&text, intern_get(&graph->names, root->name).data);
    while (count-- > 0) {
        path.is_guess |= label_kind(edges[count]->label) == EDGE_GUESS;
        spell_edge(graph, edges[count]->source, edges[count]->label, &text);
        text_put(&text, edges[count]->label == ANY_EDGES ? "..." : "");
    }
    path.text = (char *)buffer_str(&text).data;
    return path;
}

DEFINE_ORDER(compare_patterns, const struct pattern *,
             COMPARE((*b)->tally.count, (*a)->tally.count) ?: COMPARE(*a, *b))

void why_find(const struct heap_graph *graph, const struct heap_paths *paths, const bool *wanted,
              size_t limit, common_paths *found)
{
    auto_free uint32_t *states = xcalloc(graph->nodes.size, sizeof *states);
    for (uint32_t node = 0; node < graph_object_count(graph); node++) {
        for (uint32_t above = node;
             wanted[graph->nodes.data[node].type] && above != NO_NODE && states[above] == IS_UNUSED;
             above = paths->parents[above])
            states[above] = IS_PENDING;
    }
    struct finder finder = {.graph = graph};
    vector_reserve(&finder.patterns, graph->roots.size);
    for (size_t i = 0; i < graph->nodes.size; i++) {
        uint32_t node = paths->order[i];
        if (states[node] == IS_UNUSED)
            continue;
        if (paths->parents[node] == NO_NODE) {
            states[node] = FIRST_PATTERN + (uint32_t)finder.patterns.size;
            vector_push(&finder.patterns, (struct pattern){.source = node});
        } else if (states[node] == IS_PENDING) { /* the root of the garbage has no edges */
            states[node] = states[paths->parents[node]];
        }
        if (wanted[graph->nodes.data[node].type]) {
            struct tally *tally = &finder.patterns.data[states[node] - FIRST_PATTERN].tally;
            tally->count++;
            tally->bytes += graph_size(graph, node);
        }
        match_children(&finder, paths, node, states);
    }

    VECTOR(const struct pattern *) sorted = {0};
    vector_for_each(pattern, &finder.patterns) {
        if (pattern->tally.count)
            vector_push(&sorted, pattern);
    }
    vector_sort(&sorted, compare_patterns);
    for (size_t i = 0; i < MIN(sorted.size, limit); i++) {
        vector_push(found, (struct common_path){spell_pattern(&finder, sorted.data[i]),
                                                sorted.data[i]->tally});
    }
    vector_deinit(&sorted);
    vector_deinit(&finder.patterns);
    map_deinit(&finder.children);
}

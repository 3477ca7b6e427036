/*
 * Holders are chosen from the tree of paths, and only then is it worked out what each dominates.
 * That takes one pass over the edges and two bytes a node, where the whole dominator tree would
 * take more memory than the heap itself.
 */
#include "heap/answers/holders.h"

#include "base/cleanup.h"

enum {
    HOLDER_LIMIT = 4096, /* a holder has at least this part of the heap */
    LEAST_WEIGHT = (8 << 10) / WEIGHT_UNIT,
    ITEM_SHARE = 3, /* an item is named apart from its container if it has more than this part */
    DEPTH_LIMIT = 60,
    MERGE_ROUNDS = 3,
    MERGE_SHARE = 500, /* lighter holders are not worth another round */

    IS_SHARED = 1, /* in a mark; the other bits are the holder */
};

#define TOO_DEEP UINT64_MAX

typedef VECTOR(uint32_t) node_list;

struct chooser {
    const struct heap_graph *graph;
    const struct heap_paths *paths;
    uint64_t total, least; /* weights */
    node_list chosen;
    struct map visited;
    struct map stops;            /* nodes whose parts are not named */
    uint32_t types[DEPTH_LIMIT]; /* of the nodes on the way down */
};

static bool is_worth_naming(const struct chooser *chooser, uint32_t node,
                            const struct heap_edge *edge)
{
    const struct heap_paths *paths = chooser->paths;
    uint64_t weight = paths->weights[edge->target];
    if (weight < chooser->least || paths->parents[edge->target] != node)
        return false;
    if (label_has_name(edge->label) || label_kind(edge->label) == EDGE_NAMESPACE)
        return true;
    return label_kind(edge->label) != EDGE_MEMBER && weight * ITEM_SHARE > paths->weights[node] &&
           (label_kind(edge->label) != EDGE_VALUE ||
            map_get(&chooser->graph->keys, label_number(edge->label)));
}

static bool repeats_type(const struct chooser *chooser, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        if (chooser->types[i] == chooser->types[depth])
            return true;
    }
    return false;
}

/*
 * Chooses holders at or below a node, and returns the weight that they have. A chain that goes on
 * and on is a linked list, which is named by its first link.
 */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static uint64_t choose(struct chooser *chooser, uint32_t node, bool has_name, size_t depth)
{
    if (depth == DEPTH_LIMIT)
        return TOO_DEEP;
    const struct heap_root *root = graph_root(chooser->graph, node);
    bool is_whole = map_get(&chooser->stops, node) || (root && root->kind >= ROOT_C_CODE);
    chooser->types[depth] = chooser->graph->nodes.data[node].type;
    size_t chosen_before = chooser->chosen.size;
    uint64_t weight = chooser->paths->weights[node], named = 0;
    graph_for_each_edge(edge, chooser->graph, node)
    {
        if (is_whole)
            break;
        if (!is_worth_naming(chooser, node, edge) || map_get(&chooser->visited, edge->target))
            continue;
        map_put(&chooser->visited, edge->target, true);
        uint64_t below =
            choose(chooser, edge->target, label_kind(edge->label) != EDGE_NAMESPACE, depth + 1);
        if (below == TOO_DEEP) {
            if (!has_name || repeats_type(chooser, depth))
                return TOO_DEEP;
            chooser->chosen.size = chosen_before;
            named = 0;
            break;
        }
        named += below;
    }
    if (!has_name || weight < named + chooser->least || chooser->chosen.size > HOLDER_LIMIT)
        return named;
    vector_push(&chooser->chosen, node);
    return weight;
}

static void mark_members(const struct heap_graph *graph, const struct heap_paths *paths,
                         struct holders *holders)
{
    uint16_t *marks = holders->marks = xcalloc(graph->nodes.size, sizeof *marks);
    vector_for_each(holder, &holders->list) {
        if (holder->node != NO_NODE)
            marks[holder->node] = (uint16_t)((holder - holders->list.data) << 1);
    }
    for (size_t i = 0; i < graph->nodes.size; i++) {
        uint32_t node = paths->order[i];
        if (!marks[node] && paths->parents[node] != NO_NODE)
            marks[node] = marks[paths->parents[node]];
    }
}

/* Marks a node, and all of the same holder's that it leads to without passing the holder. */
static void mark_shared(const struct heap_graph *graph, struct holders *holders, uint32_t first,
                        node_list *pending)
{
    uint16_t *marks = holders->marks, unshared = marks[first];
    uint32_t head = holders->list.data[holder_of(holders, first)].node;
    marks[first] |= IS_SHARED;
    vector_push(pending, first);
    while (pending->size) {
        uint32_t node = pending->data[--pending->size];
        graph_for_each_edge(edge, graph, node)
        {
            if (marks[edge->target] == unshared && edge->target != head) {
                marks[edge->target] |= IS_SHARED;
                vector_push(pending, edge->target);
            }
        }
    }
}

/* Boyer and Moore's vote for the majority, by weight, among the holders that share with one. */
struct vote {
    uint32_t candidate;
    uint64_t lead, heaviest;
};

static void cast_vote(struct vote *vote, struct holder *holder, uint32_t source,
                      uint32_t source_holder, uint64_t weight)
{
    if (source_holder != vote->candidate && weight <= vote->lead) {
        vote->lead -= weight;
        return;
    }
    if (source_holder != vote->candidate)
        *vote = (struct vote){.candidate = source_holder, .lead = weight - vote->lead};
    else
        vote->lead += weight;
    if (weight > vote->heaviest) {
        vote->heaviest = weight;
        holder->sharer = source;
    }
}

static void find_shared(const struct heap_graph *graph, const struct heap_paths *paths,
                        struct holders *holders)
{
    auto_free struct vote *votes = xcalloc(holders->list.size, sizeof *votes);
    node_list pending = {0};
    uint32_t garbage = holder_of(holders, (uint32_t)graph->nodes.size - 1);
    for (uint32_t node = 0; node < graph->nodes.size; node++) {
        uint32_t own = holder_of(holders, node);
        const struct heap_root *root = graph_root(graph, node);
        /* Garbage keeps nothing alive, and a count that seems too high is weak evidence. */
        if ((own == garbage && own != HOLDER_NONE) || (root && root->kind >= ROOT_C_CODE))
            continue;
        graph_for_each_edge(edge, graph, node)
        {
            uint32_t other = holder_of(holders, edge->target);
            struct holder *holder = &holders->list.data[other];
            if (other == own || holder->node == edge->target)
                continue;
            cast_vote(&votes[other], holder, node, own, paths->weights[edge->target]);
            if (!(holders->marks[edge->target] & IS_SHARED))
                mark_shared(graph, holders, edge->target, &pending);
        }
    }
    vector_deinit(&pending);
}

DEFINE_ORDER(compare_groups, struct holder_group,
             COMPARE(b->tally.bytes, a->tally.bytes) ?: COMPARE(a->type, b->type))

static void add_up(const struct heap_graph *graph, struct holders *holders)
{
    cleanup(map_deinit) struct map places = {0}; /* holder and type -> 1 + index in `groups` */
    for (uint32_t node = 0; node < graph_object_count(graph); node++) {
        uint32_t index = holder_of(holders, node), type = graph->nodes.data[node].type;
        uint64_t size = graph_size(graph, node), key = (uint64_t)index << 32 | type;
        struct holder *holder = &holders->list.data[index];
        *(holders->marks[node] & IS_SHARED ? &holder->shared_bytes : &holder->retained_bytes) +=
            size;
        holder->count++;
        uint64_t place = map_get(&places, key);
        if (!place) {
            vector_push(&holders->groups, (struct holder_group){.holder = index, .type = type});
            map_put(&places, key, place = holders->groups.size);
        }
        holders->groups.data[place - 1].tally.count++;
        holders->groups.data[place - 1].tally.bytes += size;
    }
    vector_sort(&holders->groups, compare_groups);
}

void holders_measure(const struct heap_graph *graph, const struct heap_paths *paths,
                     const uint32_t *nodes, size_t count, struct holders *holders)
{
    for (size_t i = 0; i < count; i++)
        vector_push(&holders->list, (struct holder){.node = nodes[i], .sharer = NO_NODE});
    mark_members(graph, paths, holders);
    find_shared(graph, paths, holders);
    add_up(graph, holders);
}

/* The nearest object with a name that is on the paths of both; or NO_NODE. */
static uint32_t common_owner(const struct chooser *chooser, uint32_t first, uint32_t second)
{
    const struct heap_paths *paths = chooser->paths;
    cleanup(map_deinit) struct map above = {0};
    for (; first != NO_NODE; first = paths->parents[first])
        map_put(&above, first, true);
    while (second != NO_NODE && !map_get(&above, second))
        second = paths->parents[second];
    while (second != NO_NODE && paths->parents[second] != NO_NODE &&
           label_kind(paths_label(chooser->graph, paths, second)) == EDGE_NAMESPACE)
        second = paths->parents[second];
    return second == NO_NODE || paths->parents[second] == NO_NODE ? NO_NODE : second;
}

/* Where `cache.rows` and `cache.index` have the same objects, their dominator is the answer. */
static bool merge_sharers(struct chooser *chooser, const struct holders *holders)
{
    size_t known = chooser->stops.size;
    vector_for_each(holder, &holders->list) {
        uint64_t shared = holder->shared_bytes / WEIGHT_UNIT;
        if (holder->node == NO_NODE || holder->shared_bytes <= holder->retained_bytes ||
            shared < chooser->total / MERGE_SHARE)
            continue;
        uint32_t owner = common_owner(chooser, holder->node, holder->sharer);
        if (owner != NO_NODE && chooser->paths->weights[owner] <= 3 * shared)
            map_put(&chooser->stops, owner, true);
    }
    return chooser->stops.size > known;
}

void holders_find(const struct heap_graph *graph, const struct heap_paths *paths,
                  struct holders *holders)
{
    struct chooser chooser = {.graph = graph, .paths = paths};
    for (uint32_t root = graph_object_count(graph); root < graph->nodes.size; root++)
        chooser.total += paths->weights[root];
    chooser.least = MAX(chooser.total / HOLDER_LIMIT, LEAST_WEIGHT);
    for (int round = 1;; round++) {
        vector_push(&chooser.chosen, NO_NODE);
        for (uint32_t root = graph_object_count(graph); root < graph->nodes.size; root++)
            choose(&chooser, root, true, 0);
        holders_measure(graph, paths, chooser.chosen.data, chooser.chosen.size, holders);
        vector_deinit(&chooser.chosen);
        map_deinit(&chooser.visited);
        if (round == MERGE_ROUNDS || !merge_sharers(&chooser, holders))
            break;
        holders_deinit(holders);
    }
    map_deinit(&chooser.stops);
}

void holders_deinit(struct holders *holders)
{
    vector_deinit(&holders->list);
    vector_deinit(&holders->groups);
    free(holders->marks);
    holders->marks = NULL;
}

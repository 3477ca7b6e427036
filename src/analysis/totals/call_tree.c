#include "analysis/totals/call_tree.h"

#include "base/cleanup.h"

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    vector_push(&tree->nodes, (struct call_node){0});
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->nodes);
    map_deinit(&tree->children);
}

node_id call_tree_child(struct call_tree *tree, node_id parent, uint32_t key)
{
    uint64_t edge = (uint64_t)parent << 32 | key;
    node_id child = (node_id)map_get(&tree->children, edge);
    if (!child) {
        uint32_t depth = call_tree_node(tree, parent)->depth + 1;
        child = (node_id)tree->nodes.size;
        vector_push(&tree->nodes, (struct call_node){.parent = parent, .key = key, .depth = depth});
        map_put(&tree->children, edge, child);
    }
    return child;
}

static void add_time(struct call_tree *tree, node_id id, uint64_t ns)
{
    call_tree_node(tree, id)->self += ns;
}

struct ranked_node {
    uint64_t weight;
    uint32_t key;
    node_id id;
};

DEFINE_ORDER(compare_last_first, struct ranked_node,
             COMPARE(a->weight, b->weight) ?: COMPARE(b->key, a->key))

void call_tree_finish(struct call_tree *tree, enum child_order order)
{
    vector_for_each(node, &tree->nodes) {
        node->total = node->self;
        node->first_child = node->next_sibling = 0;
    }
    auto_free bool *linked = xcalloc(tree->nodes.size, sizeof *linked);
    auto_vector VECTOR(struct ranked_node) ranked = {0};
    for (node_id id = (node_id)tree->nodes.size - 1; id > 0; id--) {
        const struct call_node *node = call_tree_node(tree, id);
        call_tree_node(tree, node->parent)->total += node->total;
        uint64_t weight = order == ORDER_BY_TOTAL ? node->total : 0;
        if (node->total || node->calls || linked[id]) {
            /* Keys follow a file's numbering, which a merge changes. The order of meeting stays. */
            uint32_t key = order == ORDER_BY_TOTAL ? id : node->key;
            vector_push(&ranked, (struct ranked_node){weight, key, id});
            linked[node->parent] = true;
        }
    }
    vector_sort(&ranked, compare_last_first);
    vector_for_each(entry, &ranked) {
        struct call_node *node = call_tree_node(tree, entry->id);
        struct call_node *parent = call_tree_node(tree, node->parent);
        node->next_sibling = parent->first_child;
        parent->first_child = entry->id;
    }
}

bool call_walk_next(struct call_walk *walk)
{
    const struct call_node *node = call_tree_node(walk->tree, walk->node);
    node_id next = walk->leaving ? node->next_sibling : node->first_child;
    if (next)
        walk->node = next;
    else if (walk->leaving)
        walk->node = node->parent;
    walk->leaving = !next;
    return walk->node != 0;
}

void call_tree_regroup(const struct call_tree *tree, const uint32_t *keys, struct call_tree *out)
{
    call_tree_init(out);
    auto_free node_id *copies = xcalloc(tree->nodes.size, sizeof *copies);
    for (node_id id = 0; id < tree->nodes.size; id++) {
        const struct call_node *node = call_tree_node(tree, id);
        uint32_t key = id ? keys[node->key] : 0;
        copies[id] = key ? call_tree_child(out, copies[node->parent], key) : copies[node->parent];
        add_time(out, copies[id], node->self);
        call_tree_node(out, copies[id])->calls += key ? node->calls : 0;
    }
}

/* Tracks in `open` how often each key is on the walk's stack. True on entering an outermost call.
 */
static bool enters_outermost(const struct call_walk *walk, uint32_t *open)
{
    uint32_t *count = &open[call_tree_node(walk->tree, walk->node)->key];
    *count = walk->leaving ? *count - 1 : *count + 1;
    return !walk->leaving && *count == 1;
}

struct key_amounts *call_tree_amounts(const struct call_tree *tree, size_t key_count)
{
    struct key_amounts *times = xcalloc(key_count, sizeof *times);
    auto_free uint32_t *open = xcalloc(key_count, sizeof *open);
    for (struct call_walk walk = {.tree = tree}; call_walk_next(&walk);) {
        const struct call_node *node = call_tree_node(tree, walk.node);
        if (enters_outermost(&walk, open))
            times[node->key].total += node->total;
        if (walk.leaving)
            times[node->key].self += node->self;
    }
    return times;
}

void call_tree_invert(const struct call_tree *tree, const bool *chosen, size_t key_count,
                      uint32_t max_depth, struct call_tree *out)
{
    call_tree_init(out);
    auto_free uint32_t *open = xcalloc(key_count, sizeof *open);
    for (struct call_walk walk = {.tree = tree}; call_walk_next(&walk);) {
        const struct call_node *callee = call_tree_node(tree, walk.node);
        if (!enters_outermost(&walk, open) || !chosen[callee->key])
            continue;
        node_id copy = 0, caller = walk.node;
        for (uint32_t depth = 0; caller && depth < max_depth; depth++) {
            copy = call_tree_child(out, copy, call_tree_node(tree, caller)->key);
            call_tree_node(out, copy)->calls += callee->calls;
            caller = call_tree_node(tree, caller)->parent;
        }
        add_time(out, copy, callee->total);
    }
}

void call_tree_shorten(const struct call_tree *tree, uint32_t kept, uint32_t gap_key,
                       struct call_tree *out)
{
    call_tree_init(out);
    /* By node: the copy of its ancestor at depth `kept`, or its own copy if it is not that deep. */
    auto_free node_id *heads = xcalloc(tree->nodes.size, sizeof *heads);
    auto_free uint32_t *tail = xcalloc((size_t)kept + 1, sizeof *tail);
    for (node_id id = 0; id < tree->nodes.size; id++) {
        const struct call_node *node = call_tree_node(tree, id);
        heads[id] = heads[node->parent];
        if (id && node->depth <= kept)
            heads[id] = call_tree_child(out, heads[id], node->key);
        if (!node->self)
            continue;

        size_t size = 0;
        for (const struct call_node *n = node; n->depth > kept && size <= kept;
             n = call_tree_node(tree, n->parent))
            tail[size++] = n->key;
        if (node->depth > 2 * kept + 1)
            tail[kept] = gap_key;
        node_id copy = heads[id];
        while (size)
            copy = call_tree_child(out, copy, tail[--size]);
        add_time(out, copy, node->self);
    }
}

node_id call_tree_graft(struct call_tree *tree, node_id root, const struct call_tree *from,
                        node_id node, struct map *copies)
{
    uint64_t base = (uint64_t)root << 32;
    VECTOR(node_id) pending = {0};
    node_id copy = 0;
    for (; node && !(copy = (node_id)map_get(copies, base | node));
         node = call_tree_node(from, node)->parent)
        vector_push(&pending, node);
    for (copy = copy ? copy : root; pending.size;) {
        node = pending.data[--pending.size];
        copy = call_tree_child(tree, copy, call_tree_node(from, node)->key);
        map_put(copies, base | node, copy);
    }
    vector_deinit(&pending);
    return copy;
}

/*
 * Amounts by stack, such as time or bytes. What a node's key means is up to the tree's owner: a
 * site, a function, a label. Trees can be 65,536 levels deep, so nothing here recurses.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "base/vector.h"

/* Node 0 is the root, which has no key. A parent's id is lower than its children's. */
typedef uint32_t node_id;

struct call_node {
    node_id parent;
    uint32_t key;
    uint32_t depth; /* 1 for a child of the root */
    uint64_t self;
    uint64_t calls; /* in a trace */

    /* Set by call_tree_finish. */
    node_id first_child, next_sibling;
    uint64_t total;
};

struct call_tree {
    VECTOR(struct call_node) nodes;
    struct map children; /* parent << 32 | key -> node */
};

void call_tree_init(struct call_tree *tree);

/* Accepts a zeroed tree. */
void call_tree_deinit(struct call_tree *tree);

/* Finds or adds it, which moves the nodes in memory. `key` is not 0. */
node_id call_tree_child(struct call_tree *tree, node_id parent, uint32_t key);

/*
 * Copies the path to `node` of `from`, which may be `tree` itself, to below `root`, and returns its
 * end. `copies` remembers what is done, by `root` << 32 | node, so that a path is walked only once.
 */
node_id call_tree_graft(struct call_tree *tree, node_id root, const struct call_tree *from,
                        node_id node, struct map *copies);

/* 0 if there is none. */
static inline node_id call_tree_find(const struct call_tree *tree, node_id parent, uint32_t key)
{
    return (node_id)map_get(&tree->children, (uint64_t)parent << 32 | key);
}

static inline struct call_node *call_tree_node(const struct call_tree *tree, node_id id)
{
    return &tree->nodes.data[id];
}

enum child_order {
    ORDER_BY_TOTAL, /* the largest first, then the oldest */
    ORDER_BY_KEY,
};

/* Sums the totals, and links the nodes that have any time or calls. */
void call_tree_finish(struct call_tree *tree, enum child_order order);

/*
 * Each of these initialises `out` as a new tree, not yet finished.
 */

/* Replaces each key with keys[key], and merges. Key 0 drops a node: its time goes to its caller. */
void call_tree_regroup(const struct call_tree *tree, const uint32_t *keys, struct call_tree *out);

/*
 * The callers of each key with chosen[key] set, from the key outwards, `max_depth` levels at most.
 * In a recursion the outermost call stands for all, and only it is counted. `tree` must be
 * finished.
 */
void call_tree_invert(const struct call_tree *tree, const bool *chosen, size_t key_count,
                      uint32_t max_depth, struct call_tree *out);

/* Where a stack is deeper than 2 * `kept` + 1, puts `gap_key` between `kept` frames of each end. */
void call_tree_shorten(const struct call_tree *tree, uint32_t kept, uint32_t gap_key,
                       struct call_tree *out);

/* Visits each node below the root of a finished tree, entering then leaving. Start with {tree}. */
struct call_walk {
    const struct call_tree *tree;
    node_id node;
    bool leaving; /* set it on entering to skip the node's children and its own leaving */
};

bool call_walk_next(struct call_walk *walk);

struct key_amounts {
    uint64_t self, total;
};

/* An array by key, to free. A key that recurs in a stack counts once. `tree` must be finished. */
struct key_amounts *call_tree_amounts(const struct call_tree *tree, size_t key_count);

/*
 * One path from a root to each object: from the first kind of root that reaches it, with as few
 * guesses as can be, and then as short as can be. Together they form a tree for each root.
 */
#pragma once

#include "heap/graph.h"

enum {
    WEIGHT_UNIT = 16 /* bytes */
};

/* Each array has an element for each node. A zeroed one may be deinitialised. */
struct heap_paths {
    uint32_t *parents; /* NO_NODE for a root */
    uint32_t *order;   /* each kind of root, then what it reaches, each after its parent */
    uint32_t *weights; /* about the size of a node with all below it in the tree */
};

void paths_find(const struct heap_graph *graph, struct heap_paths *paths);
void paths_deinit(struct heap_paths *paths);

/* The label of the edge from its parent. It takes time in proportion to the parent's edges. */
uint32_t paths_label(const struct heap_graph *graph, const struct heap_paths *paths, uint32_t node);

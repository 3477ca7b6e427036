/* What holds objects from outside the heap. */
#pragma once

#include "heap/walk/state.h"

struct early_root {
    struct heap_root root;
    size_t first_edge;
};

/* Roots follow the objects in a graph, but are read first, since they may lead to more objects. */
struct early_roots {
    VECTOR(struct early_root) roots;
    heap_edges edges;
};

void early_roots_deinit(struct early_roots *early);

/* Modules, threads, interpreters and static data. The graph must have no edges yet. */
void roots_read(struct walk *walk, struct early_roots *early);

/* Adds those to the graph, once it has all objects, with the classes that have instances. */
void roots_append(struct walk *walk, const struct early_roots *early);

/* Adds the rest, once all other edges have been counted in `walk->unexplained`. */
void roots_append_unexplained(struct walk *walk);

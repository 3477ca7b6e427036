/* The commonest paths to the objects of a type. Paths that differ only in their items are one. */
#pragma once

#include "heap/answers/holders.h"
#include "heap/answers/spelling.h"

struct common_path {
    struct spelled_path path;
    struct tally tally;
};

typedef VECTOR(struct common_path) common_paths;

void common_paths_deinit(common_paths *found);

/* Gives up to `limit`, the commonest first. `wanted` has an element for each id of a type. */
void why_find(const struct heap_graph *graph, const struct heap_paths *paths, const bool *wanted,
              size_t limit, common_paths *found);

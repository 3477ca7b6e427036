#pragma once

#include "heap/answers/holders.h"

/*
 * Measures, in an earlier heap, the holders that were found in a later one. They are matched by
 * how their paths are spelled, so the two may be of different processes. Each of `earlier` has the
 * index that it has in `holders`.
 */
void holders_match(const struct heap_graph *graph, const struct heap_paths *paths,
                   const struct holders *holders, const struct heap_graph *base,
                   const struct heap_paths *base_paths, struct holders *earlier);

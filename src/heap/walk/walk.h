/*
 * From a copy of a process's memory to its graph. The allocators' blocks give nearly all objects,
 * and the references of those give the rest: static ones, and those of an unknown allocator.
 */
#pragma once

#include "heap/answers/paths.h"
#include "heap/copy/source.h"

/*
 * Fills an empty graph, whose facts the copying has begun, and its paths. Of the keys of dicts it
 * keeps the few that lead to much memory, shortened unless `full_keys`.
 */
struct error *heap_walk(const struct heap_source *source, bool full_keys, struct heap_graph *graph,
                        struct heap_paths *paths) must_check;

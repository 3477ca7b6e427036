/* Paths as Python would spell them, such as app.cache["eu"].items. */
#pragma once

#include "heap/answers/paths.h"

/* Appends one edge from `source`. */
void spell_edge(const struct heap_graph *graph, uint32_t source, uint32_t label,
                struct buffer *out);

struct spelled_path {
    char *text; /* the caller frees it */
    enum root_kind root;
    bool is_guess; /* one of its edges is */
};

/* A very long path has "..." for its middle. */
struct spelled_path spell_path(const struct heap_graph *graph, const struct heap_paths *paths,
                               uint32_t node);

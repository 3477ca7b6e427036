/*
 * The few objects that keep most of the heap alive. Every object belongs to one holder: the
 * nearest one on its path. It is retained if the holder dominates it, so that it would be freed
 * with the holder, and shared if some other path leads to it too.
 */
#pragma once

#include "heap/answers/paths.h"

struct tally {
    uint64_t count, bytes;
};

struct holder {
    uint32_t node;
    uint64_t retained_bytes, shared_bytes, count;
    uint32_t sharer; /* an object elsewhere that refers to much of what is shared; or NO_NODE */
};

/* The objects of one type that belong to one holder. */
struct holder_group {
    uint32_t holder, type;
    struct tally tally;
};

enum {
    HOLDER_NONE = 0 /* stands for the roots that are too light to be holders */
};

/* A zeroed one may be deinitialised. */
struct holders {
    VECTOR(struct holder) list;
    VECTOR(struct holder_group) groups; /* the largest first */
    uint16_t *marks;                    /* for holder_of */
};

void holders_find(const struct heap_graph *graph, const struct heap_paths *paths,
                  struct holders *holders);

/* The same with holders of the caller's choice. `nodes` may have NO_NODE, and starts with it. */
void holders_measure(const struct heap_graph *graph, const struct heap_paths *paths,
                     const uint32_t *nodes, size_t count, struct holders *holders);

void holders_deinit(struct holders *holders);

/* An index in `list`. */
static inline uint32_t holder_of(const struct holders *holders, uint32_t node)
{
    return holders->marks[node] >> 1;
}

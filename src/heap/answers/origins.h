/* Where objects were allocated, from the sampled blocks of a --memory capture. */
#pragma once

#include "capture/read/reader.h"
#include "heap/answers/holders.h"

/* A line of Python, and the bytes that its samples stand for. */
struct origin {
    const struct capture_frame *frame;
    uint64_t bytes;
};

typedef VECTOR(struct origin) origin_list;

/* A zeroed one has no origins. */
struct origins {
    const struct capture *capture;
    struct map by_holder, by_type; /* an index, or an id -> origin_list, the largest first */
};

/* Fails if the capture has no allocations of the graph's process. It must outlive `origins`. */
struct error *origins_find(const struct capture *capture, const struct heap_graph *graph,
                           const struct holders *holders, struct origins *origins) must_check;

void origins_deinit(struct origins *origins);

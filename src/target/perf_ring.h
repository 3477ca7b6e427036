/* Reads the records of a perf event from the ring that it shares with the kernel. */
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page; /* followed by the data */
    struct buffer record;              /* a copy of the latest */
};

/* Takes over `*fd` if it succeeds, and otherwise sets errno. `size` is a power of two. */
bool perf_ring_map(struct perf_ring *ring, int *fd, size_t size);
void perf_ring_deinit(struct perf_ring *ring);

/* The next record, which is valid until the next call, or NULL if the ring is empty. */
const struct perf_event_header *perf_ring_next(struct perf_ring *ring);

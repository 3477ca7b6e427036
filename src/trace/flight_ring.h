/*
 * The memory of the flight recorder. It takes items in batches, and lets the oldest go. A call that
 * began earlier and was still open keeps its entry, so the tree has its roots.
 */
#pragma once

#include "base/buffer.h"
#include "trace/item.h"

/* A zeroed one is empty. */
struct flight_batch {
    struct buffer bytes;
    thread_id thread; /* of the last item */
    uint64_t time_ns; /* likewise */
};

void flight_batch_add(struct flight_batch *batch, thread_id thread, const struct trace_item *item);
void flight_batch_end_thread(struct flight_batch *batch, thread_id thread, uint64_t time_ns);

/* The size at which a batch for a ring of `ring_size` is full. */
size_t flight_batch_limit(uint64_t ring_size);

/* It lasts as long as the process. */
struct flight_ring *flight_ring_create(uint64_t size);

void flight_ring_add(struct flight_ring *ring, struct str batch);

/* Ends the threads that have not ended. Returns how many older calls it let go. */
uint64_t flight_ring_write(struct flight_ring *ring, struct capture_writer *writer);

/* The memory of a capture that is still being written, by stack. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

/* A zeroed one is empty. */
struct live_memory {
    VECTOR(struct stack_bytes) stacks; /* these two by the capture's ids */
    VECTOR(struct process_bytes) processes;
    uint64_t live, peak, peak_count;
};

void live_memory_deinit(struct live_memory *memory);

/* Adds the values of the capture's event chunks, which become the recent ones. */
void live_memory_advance(struct live_memory *memory, const struct capture *capture);

/* Starts the sums and the peak anew. */
void live_memory_reset(struct live_memory *memory);

/* `is_recent` makes no difference to what is live, or was at the peak. */
uint64_t live_memory_of(const struct live_memory *memory, stack_id id, enum memory_mode mode,
                        bool is_recent);

/* Of the processes that still run, added up. */
uint64_t live_memory_resident(const struct live_memory *memory, uint64_t now_ns);

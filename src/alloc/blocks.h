/* The sampled blocks that are live in one program. Each change is written as capture/memory.h says.
 */
#pragma once

#include "capture/copy.h"
#include "process/registry.h"

/* Set `process` and `period`, and clear the rest, to begin. */
struct blocks {
    struct process *process;
    uint64_t period; /* of the measures */
    struct map live; /* address -> struct capture_value */
    struct capture_value last_freed;
    thread_id last_thread; /* 0 if the capture has no block of this program */
    uint64_t start_ns;     /* of the capture, once it has been rotated */
};

void blocks_deinit(struct blocks *blocks);

/* The measure need not be set. A block that is still at that address has had its free lost. */
void blocks_allocate(struct blocks *blocks, struct capture_value block);

/* Does nothing for an address that is not known. */
void blocks_free(struct blocks *blocks, uint64_t address, uint64_t time_ns);

/* That part of the mapping which was freed last is still there. */
void blocks_keep_part(struct blocks *blocks, uint64_t address, uint64_t size);

/* Frees those that had been allocated by then, and returns how many there were. */
size_t blocks_free_all(struct blocks *blocks, uint64_t time_ns);

void blocks_note_exit(struct blocks *blocks, uint64_t time_ns);

/* Takes ids into the next capture. Set the first two, once the registry's threads are there. */
struct carrier {
    struct capture_copy *copy;
    struct process *process;
    struct map threads; /* by their old ids; the caller frees it */
};

thread_id carry_thread_id(struct carrier *carrier, thread_id id);

void blocks_carry(struct blocks *blocks, struct carrier *carrier);

/*
 * The sampled blocks that are live in this process, and the log that tells pyweft of them
 * (abi/allocation.h). Pointers stay as the allocator gave them, so the hooks can go at any time.
 *
 * Every free asks whether its block was sampled. For nearly all, one bit of a filter says no.
 */
#pragma once

#include "agent/sample/thread.h"

enum {
    BLOCK_FILTER_BITS = 18
};

extern uint64_t block_filter[(1 << BLOCK_FILTER_BITS) / 64];

/* If set, it says whether the program is being torn down, whose frees pyweft is not told of. */
extern int (*blocks_are_frozen)(void);

/* Neighbours share a line of the filter, which covers 8 KB and so is mostly in the cache. */
static inline size_t block_place(uintptr_t address)
{
    return (address >> 4 ^ address >> (4 + BLOCK_FILTER_BITS)) % (1 << BLOCK_FILTER_BITS);
}

static inline bool block_may_be_sampled(const void *block)
{
    size_t place = block_place((uintptr_t)block);
    uint64_t word = __atomic_load_n(&block_filter[place / 64], __ATOMIC_RELAXED);
    return __builtin_expect(word >> place % 64 & 1, 0);
}

size_t blocks_count(void);

/* Before the program gets the block. */
void blocks_add(const struct block_record *block, bool is_mapping);

/* Before the allocator gets it back, since another thread may be given it at once. */
void blocks_remove(const void *block);

/* The same for a range that may hold several mappings, or parts. True if any was sampled. */
bool blocks_unmap(const void *start, size_t size);

/* Frees have gone unseen, so pyweft can no longer take any block so far for live. */
void blocks_doubt(void);

/* With a fixed interval, waits if pyweft is far behind with that buffer. */
void blocks_await_reader(const struct sample_buffer *buffer);

/* Gives back all memory, once the recording is over. */
void blocks_release(void);

/* In the child of a fork. */
void blocks_forget_parent(void);

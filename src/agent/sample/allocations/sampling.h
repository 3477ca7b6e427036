/*
 * Chooses the allocations to sample. Each thread counts down a random number of bytes, and the
 * block that ends the count is sampled. So every byte has the same chance, whatever the pattern of
 * sizes. Large blocks are all taken. A hook has this shape:
 *
 *     if (allocation_passes(size))
 *         return next(size);
 *     allocation_begin();
 *     return allocation_end(next(size), size);
 *
 * Between the last two, the hooks of lower allocators stand aside, so that a block counts once.
 */
#pragma once

#include "agent/sample/allocations/blocks.h"

struct countdown {
    uint64_t left;     /* bytes that may still be allocated with no sample */
    uint32_t depth;    /* of hooks that are under way */
    uint64_t interval; /* that `left` was drawn with */
    uint64_t image;    /* of the recording that it was drawn for, or 0 */
    uint64_t random;
};

extern thread_local_variable struct countdown countdown;

enum upkeep {
    UPKEEP_OFF, /* nothing is to be sampled */
    UPKEEP_ON,
    UPKEEP_AGAIN, /* on, and it wants to be called at the very next allocation */
};

/* It is called whenever a countdown ends. */
extern enum upkeep (*allocation_upkeep)(void);

/* Counts a block that is known not to be large, unless that would end the countdown. */
static inline bool allocation_counts_down(size_t size)
{
    if (__builtin_expect(size > countdown.left, 0))
        return false;
    countdown.left -= size;
    return true;
}

static inline bool allocation_passes(size_t size)
{
    return countdown.depth || (size < LARGE_BLOCK_SIZE && allocation_counts_down(size));
}

static inline void allocation_begin(void)
{
    countdown.depth++;
}

/* For a block that has not been counted yet. It may be NULL, and is returned. */
void *allocation_sample(void *block, size_t size, bool is_mapping);

static inline void *allocation_end(void *block, size_t size)
{
    return --countdown.depth || allocation_passes(size) ? block
                                                        : allocation_sample(block, size, false);
}

/* Saturates, as such a request fails anyway. */
static inline size_t array_size(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

static inline void allocation_forget(const void *block)
{
    if (block_may_be_sampled(block))
        blocks_remove(block);
}

/* Has the calling thread draw anew, as after a fork. */
void allocation_restart(void);

/*
 * The sampled blocks of a capture (capture/memory.h), each with its whole life:
 *
 *     cleanup(block_pass_deinit) struct block_pass pass;
 *     block_pass_init(&pass, capture);
 *     for (struct block block; block_pass_next(&pass, &block);)
 *         live += block_is_present(&block, time_ns) ? block.value.amount : 0;
 *
 * A block comes when it is freed, and those that never are come last. So the pass holds only what
 * is live.
 */
#pragma once

#include "capture/read/reader.h"

#define BLOCK_NEVER UINT64_MAX

struct block {
    struct capture_value value; /* of its allocation */
    uint64_t freed_ns;          /* or BLOCK_NEVER */
    uint64_t gone_ns;           /* the earlier of that and the end of its process */
    bool is_carried;            /* it is older than its time, which is when the capture began */
};

struct block_pass {
    struct capture_events events;
    uint8_t *roles;                  /* by measure */
    struct process_blocks *by_owner; /* by process */
    VECTOR(struct open_block) open;
    VECTOR(size_t) vacant; /* places in `open` */
    size_t next_left;
    bool is_read;
};

void block_pass_init(struct block_pass *pass, const struct capture *capture);

/* Accepts a zeroed one. */
void block_pass_deinit(struct block_pass *pass);

bool block_pass_next(struct block_pass *pass, struct block *block);

/* Whether the values of that measure are what blocks are made from. */
static inline bool block_pass_reads(const struct block_pass *pass, measure_id id)
{
    return pass->roles[id];
}

/* Whether it takes up memory then: it is live, and so is its process. */
static inline bool block_is_present(const struct block *block, uint64_t time_ns)
{
    return block->value.time_ns <= time_ns && time_ns < block->gone_ns;
}

/* How many objects a sampled value stands for. */
static inline double value_objects(const struct capture_value *value)
{
    return value->size ? (double)value->amount / (double)value->size : 1;
}

/* What it adds to the variance of a sum; 0 if it is exact or has no size. */
double value_variance(const struct capture *capture, const struct capture_value *value);

bool capture_has_measure(const struct capture *capture, const char *name);

/* Whether allocations were sampled; and whether those or page faults were. */
bool capture_has_blocks(const struct capture *capture);
bool capture_has_memory_stacks(const struct capture *capture);

/*
 * What one program's agent has told of allocations (abi/allocation.h), until it is written. Here a
 * block meets its stack and gets its weight, and blocks that lived only briefly are thinned out.
 */
#pragma once

#include "alloc/blocks.h"
#include "sample/in_process/buffer_reader.h"

/* What the programs of a recording share. A busy one's file would otherwise grow too fast. */
struct thinning {
    bool is_on;
    struct pace pace;
    unsigned short random[3];
};

/* Set up `blocks` and clear the rest to begin. */
struct journal {
    struct blocks blocks;
    VECTOR(struct block_event) events;
    struct map stacks; /* serial -> thread id << 32 | stack id */
    uint64_t reads;    /* how often the program's buffers have been read */
    uint64_t doubted_ns, doubting_reads;
};

void journal_deinit(struct journal *journal);

void journal_add_stack(struct journal *journal, uint64_t serial, thread_id thread, stack_id stack);

/* A record of the program's log. */
void journal_add_record(struct journal *journal, const struct agent_record *record);

/* All buffers of the program have been read once more. */
void journal_end_read(struct journal *journal, const struct process_entry *entry);

/* Writes the events, up to one whose stack may yet come, which it does not if `is_last`. */
void journal_write(struct journal *journal, struct thinning *thinning, bool is_last);

void journal_carry(struct journal *journal, struct capture_copy *copy);

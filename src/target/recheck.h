/*
 * Makes sure of a chain of pointers that was read while its process ran on:
 *
 *     uint64_t next = recheck_read(&recheck, memory, node + NEXT, 8);
 *     ...
 *     if (recheck_holds(&recheck, memory)) ...
 *
 * One system call reads all of it again, down the chain and back up. So each link is seen both
 * before and after everything that it leads to, within microseconds.
 */
#pragma once

#include "target/memory.h"

struct recheck_item {
    uint64_t address, value;
    size_t size;
};

/* A zeroed one is empty. */
struct recheck {
    VECTOR(struct recheck_item) items;
};

void recheck_deinit(struct recheck *recheck);

static inline void recheck_clear(struct recheck *recheck)
{
    recheck->items.size = 0;
}

/* As memory_read_integer, but it remembers the result. */
uint64_t recheck_read(struct recheck *recheck, struct memory memory, uint64_t address, size_t size);

/* Whether all that has been read is still so. It passes by any cache. */
bool recheck_holds(const struct recheck *recheck, struct memory memory);

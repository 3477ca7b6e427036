/* Reading another process's memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/map.h"
#include "base/vector.h"

/* A copy of a process's memory, in a form of its owner's. */
struct memory_reader {
    /* The number of bytes read before the first that it lacks. */
    size_t (*read)(struct memory_reader *reader, uint64_t address, void *data, size_t size);
};

/* Whose memory it is. */
struct memory {
    pid_t id;                     /* of any live thread of the process */
    const struct core *core;      /* read instead, unless it is NULL */
    struct memory_reader *reader; /* likewise */
    struct memory_cache *cache;   /* for many small reads of one moment; or NULL */
    /* Or NULL. A read takes 1 from it, and 1 more for each kilobyte. At 0, all reads fail. */
    uint64_t *allowance;
};

static inline struct memory memory_of(pid_t id)
{
    return (struct memory){.id = id};
}

/* All of it or nothing. */
bool memory_read(struct memory memory, uint64_t address, void *data, size_t size);

/* Unreadable pages become zeros. False if every page was unreadable. */
bool memory_read_sparse(struct memory memory, uint64_t address, void *data, size_t size);

/* Words and integers are the host's, except in the core of another architecture. */
size_t memory_word_size(struct memory memory);

/* An unsigned integer of up to 8 bytes that were read from it. */
uint64_t memory_integer(struct memory memory, const void *bytes, size_t size);

/* The integer of that size at `address`. 0 if it is unreadable. */
uint64_t memory_read_integer(struct memory memory, uint64_t address, size_t size);

/* Reads `count` words, and widens them. */
bool memory_read_words(struct memory memory, uint64_t address, uint64_t *words, size_t count);

/* The word at `offset` from `base`. 0 if it is unreadable, or if `base` is 0. */
uint64_t memory_follow(struct memory memory, uint64_t base, int64_t offset);

/* Some of a process's memory, and where pyweft keeps its copy. */
struct memory_copy {
    uint64_t address;
    size_t size;
    uint8_t *data;
};

/*
 * Makes many small reads cheap while a thread waits. A system call costs far more than the bytes
 * that it copies, and one walk of a stack mostly touches what the last one did, so all of that is
 * fetched in one call. A zeroed cache is ready for memory_cache_plan.
 */
struct memory_cache {
    struct memory source;
    VECTOR(uint64_t) blocks; /* their addresses; the planned ones first, ascending */
    VECTOR(uint8_t) data;
    struct map index; /* block address -> 1 + its place in `blocks` */
    size_t planned, fetched;
    VECTOR(bool) used;
    VECTOR(struct iovec) ranges; /* the first is for the stack */
    struct memory_copy stack;
};

/* The blocks that a walk used, kept for the next walk of the same thread. */
typedef VECTOR(uint64_t) memory_footprint;

/* Forgets all contents and prepares a fetch. It does not touch the target, so call it early. */
void memory_cache_plan(struct memory_cache *cache, struct memory source,
                       const memory_footprint *footprint);

/* Also fills in `stack`, which may be empty, as memory_read_sparse would, and returns what that
 * does. */
bool memory_cache_fetch(struct memory_cache *cache, struct memory_copy stack);

bool memory_cache_read(struct memory_cache *cache, uint64_t address, void *data, size_t size);

/* Replaces `footprint` with the blocks read since the plan was made. */
void memory_cache_footprint(const struct memory_cache *cache, memory_footprint *footprint);

void memory_cache_deinit(struct memory_cache *cache);

/*
 * Reads the program's memory from a signal handler, where a bad pointer must not fault.
 *
 * The kernel does the copying, a line at a time. A system call costs as much as thirty lines do, so
 * each sample begins with one call that fetches what the last few samples have used. While the
 * thread holds the GIL nothing that it runs can be freed, and in a process with one thread nothing
 * at all can. Then it is enough to know that a page is mapped, and to read it directly.
 */
#pragma once

#include <sys/uio.h>

#include "agent/sample/kernel.h"

enum {
    READER_LINE_SIZE = 256,
    READER_SPAN_LIMIT = 512,
    READER_STACK_ROOM = 32 << 10,
};

struct reader_span {
    uint64_t key;    /* a line's address, or a page's with 1 added */
    uint32_t offset; /* of a line's bytes */
    uint16_t age;    /* in samples since it was used */
    uint16_t place;  /* in the index */
};

struct reader {
    pid_t tid;
    bool is_direct; /* see above */
    uint32_t count, used;
    uint64_t last_page;         /* that was found to be mapped in this sample */
    struct stack_range stack;   /* empty unless it is at hand */
    const uint8_t *stack_bytes; /* a copy, or the stack itself */
    struct reader_span spans[READER_SPAN_LIMIT];
    uint16_t index[2 * READER_SPAN_LIMIT]; /* a hash table of 1 + the place in `spans` */
    struct iovec sources[READER_SPAN_LIMIT + 1];
    _Alignas(64) uint8_t bytes[READER_SPAN_LIMIT * READER_LINE_SIZE + READER_STACK_ROOM];
};

/* For the thread whose id is `tid`. */
void reader_init(struct reader *reader, pid_t tid);

/* Begins a sample. Returns the bytes of `stack` if they are all at hand, or else NULL. */
const uint8_t *reader_begin(struct reader *reader, struct stack_range stack);

/* Bytes that are safe to read until the next sample. If it is NULL, reader_read may still work. */
const uint8_t *reader_find(struct reader *reader, uint64_t address, size_t size);

bool reader_read(struct reader *reader, void *to, uint64_t address, size_t size);

/* Goes straight to the kernel, at any time. Returns how many bytes could be read. */
size_t reader_copy(const struct reader *reader, void *to, uint64_t address, size_t size);

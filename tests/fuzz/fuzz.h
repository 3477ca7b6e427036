/*
 * A fuzz target is one file that defines a `struct fuzz_target`, and one row of the table in
 * targets.c. libfuzzer.c drives them for `make fuzz`, and seeded.c for `make check`.
 */
#pragma once

#include <assert.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/vector.h"

struct fuzz_target {
    const char *name;

    /* Must survive any input, in bounded time and memory, and leak nothing. */
    void (*run)(struct cursor input);

    /* Appends a valid input, for each `number` below `seed_count`. */
    void (*seed)(unsigned number, struct buffer *input);
    unsigned seed_count;

    unsigned seeded_runs; /* mutations that `make check` tries */
};

/* Ends with NULL. */
extern const struct fuzz_target *const fuzz_targets[];

extern const struct fuzz_target capture_target, cfi_target, core_target, gperftools_target,
    heap_target, jitdump_target, line_program_target, line_table_target, pattern_target,
    perf_map_target, snapshot_target, spec_target;

/* Exits if there is none. Also silences warnings and standard output. */
const struct fuzz_target *fuzz_choose(const char *name);

/* A file in memory, for parsers that take a descriptor or a path. */
struct memory_file {
    int fd;
    char path[32];
};

struct memory_file memory_file_make(const void *data, size_t size);
void memory_file_deinit(struct memory_file *file);

/* Takes a line off the front of `input`. The caller frees it. */
char *fuzz_take_line(struct cursor *input);

/* The code objects seen in one process, by the ids that the walker gives them. */
#pragma once

#include <sys/types.h>

#include "abi/python.h"
#include "base/buffer.h"
#include "base/map.h"
#include "capture/write/writer.h"

/* A zeroed table is empty. */
struct code_table {
    struct map current, retired; /* id -> struct code */
    size_t bytes;                /* that `current` holds */
    pid_t pid;                   /* whose source files are noted in the capture; 0 for a core */
};

void code_table_deinit(struct code_table *table);

/* `contents` are the bytes that the spans of `code` point at. */
void code_table_add(struct code_table *table, const struct python_code *code,
                    const struct buffer contents[CODE_PART_COUNT]);

bool code_table_has(const struct code_table *table, uint64_t id);

/* False too if the table is full, as one stack of huge code objects can make it. */
bool code_table_wants(const struct code_table *table, uint64_t id);

/* The name or the file as UTF-8, with no NUL after it. Empty if the code is not in the table. */
struct str code_table_part(const struct code_table *table, uint64_t id, enum python_code_part part);

/* The frame for a PYTHON_FRAME entry, or 0 if its code is not in the table. */
frame_id code_table_frame(struct code_table *table, struct capture_writer *writer,
                          const struct python_entry *entry);

/* The line of that frame, or 0. */
uint32_t code_table_line(const struct code_table *table, const struct python_entry *entry);

/* The contents of that frame less its instruction, for code that is in the table. */
struct capture_frame code_table_describe(const struct code_table *table,
                                         struct capture_writer *writer,
                                         const struct python_entry *entry);

/* For when the writer starts anew. */
void code_table_forget_frames(struct code_table *table);

/*
 * Keeps a program that generates code from filling pyweft's memory. If the table is too large, its
 * contents are kept only until the next time, and the caller must change the salt of code ids.
 */
bool code_table_retire_if_large(struct code_table *table);

/*
 * The text of the source files that a capture's frames name, where this machine has the very files
 * that were recorded. docs/reference/safety.md gives the rules.
 *
 *     cleanup(source_file_deinit) struct source_file source;
 *     if (source_file_read(capture, site->file, &source) == SOURCE_FOUND)
 *         print(source_file_line(&source, site->line));
 */
#pragma once

#include "capture/read/reader.h"

enum source_status {
    SOURCE_FOUND,
    SOURCE_MISSING,   /* or it is not code, or nothing shows that it is the target's file */
    SOURCE_CHANGED,   /* the file at that path has another text than the target's had */
    SOURCE_FORBIDDEN, /* to a user that the target ran as */
    SOURCE_TOO_LARGE,
};

struct source_file {
    struct buffer text; /* UTF-8 */
    VECTOR(struct str) lines;
};

/* `file` is a frame's. `source` has no lines unless it is found, and needs source_file_deinit. */
enum source_status source_file_read(const struct capture *capture, struct str file,
                                    struct source_file *source);
void source_file_deinit(struct source_file *source);

/* Counts from 1. It has no newline, and is empty if there is no such line. */
static inline struct str source_file_line(const struct source_file *source, size_t number)
{
    return number - 1 < source->lines.size ? source->lines.data[number - 1] : (struct str){"", 0};
}

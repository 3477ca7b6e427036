/*
 * A file that takes its name only when the caller says so. Until then an older file of that name is
 * untouched, so a command that fails early loses nothing. A device or a pipe is written in place.
 * The path is followed as path_open does, and under sudo the file goes to the caller.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "base/error.h"

struct output_file {
    char *path;      /* NULL before output_file_open */
    char *temporary; /* its name meanwhile, where the file system has no unnamed files */
    int fd;
    int directory; /* until it is named; only the last name of `path` may change meanwhile */
    mode_t mode;
    bool named;
    struct timespec opened; /* by the clock of its file system */
};

/* Fails, with the cure, if `path` cannot be written. `file` needs output_file_deinit either way. */
struct error *output_file_open(const char *path, mode_t mode, struct output_file *file) must_check;

/* Lets only its owner read it. Does nothing to a file that is written in place. */
void output_file_make_private(struct output_file *file);

/* Gives the file its name, in place of any file that has it. It stays open. */
struct error *output_file_commit(struct output_file *file) must_check;

/*
 * Gives it `name` in its directory, and changes `path` to match. If that name is taken, it fails
 * with EEXIST and may be called again.
 */
struct error *output_file_commit_new(struct output_file *file, const char *name) must_check;

/* Closes the file, and discards it unless it was committed. Accepts a zeroed one. */
void output_file_deinit(struct output_file *file);

/* The error for a failed write to `path`, with the cure that fits `errnum`. */
struct error *output_error(int errnum, const char *path) must_check;

/*
 * The file that a capture is written to, and what becomes of the one that had its name:
 *
 *     Not a capture           is refused
 *     Still being written     stays, and the new capture is NAME.2.weft, NAME.3.weft, ...
 *     Any other capture       becomes FILE.old
 *
 * The capture of a failed run does not push the one before it out: that one goes on to FILE.older,
 * and stays there until a good capture becomes FILE.old.
 *
 * A writer holds a flock on its file until it closes it, which is how others see that it is at
 * work.
 */
#pragma once

#include "base/files/output_file.h"

/* Whether it starts as a capture does. False for -1. */
bool file_is_capture(int fd);

/* As output_file_open, for a private file. Nothing is moved yet. */
struct error *capture_output_open(const char *path, struct output_file *file) must_check;

/* Makes room for the file and names it. With a warning, `file->path` may change. */
struct error *capture_output_commit(struct output_file *file) must_check;

/*
 * If the committed file has lost its name, as when the target clears the directory, `file` becomes
 * a copy that has it. Missing directories are made again.
 */
struct error *capture_output_restore(struct output_file *file) must_check;

/* Fails if something else has written over the start of the file. */
struct error *capture_output_check(const struct output_file *file) must_check;

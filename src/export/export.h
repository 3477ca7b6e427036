/* Writes a view of a capture in one of the formats, and warns if the view is empty. */
#pragma once

#include "export/output.h"

/*
 * Writes the view of `capture` to `file`, or the flame graph or page of `diff` unless that is NULL,
 * and commits the file if all went well. `*contents` gets the `enum private_contents` for which the
 * file was made private.
 */
struct error *export_to_file(const struct export_format *format, const struct capture *capture,
                             const struct view_options *options, const struct diff *diff,
                             struct output_file *file, unsigned *contents) must_check;

/* The same for a path, where NULL is standard output. Says so if the file is private. */
struct error *export_to_path(const struct export_format *format, const struct capture *capture,
                             const struct view_options *options, const struct diff *diff,
                             const char *path) must_check;

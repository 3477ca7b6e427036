/* The files that commands read and write. */
#pragma once

#include "base/files/stream.h"
#include "capture/read/reader.h"
#include "capture/write/output.h"

/*
 * Opens the FILE operand, where NULL is the default and "-" is standard input, and warns if it is
 * cut. `capture` needs capture_deinit either way.
 */
struct error *open_capture_operand(const char *operand, struct capture *capture) must_check;

/* As capture_output_open, for a capture that will be read back. Calls ignore_write_signals. */
struct error *open_capture_output(const char *path, struct output_file *file) must_check;

/* Otherwise a file of pyweft's would take the place of a closed stream, and get its messages. */
void fill_closed_streams(void);

/* Makes a capture of a gperftools profile. */
#pragma once

#include "base/error.h"
#include "naming/pass.h"

/*
 * Writes the capture to the empty file `fd`, and runs the naming pass on it. `output_path` is for
 * messages. A profile that is cut or damaged gets a warning, and gives an incomplete capture.
 */
struct error *import_gperftools(const char *profile_path, int fd, const char *output_path,
                                const struct naming_options *options) must_check;

/* The few lines that close a recording. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

/*
 * Prints them on standard error. `capture_path` is where the user finds the capture, or NULL if it
 * is not kept. `export_path` describes a file that was exported from it, or is NULL.
 */
void summary_print(const struct capture *capture, const struct view_options *options,
                   const char *capture_path, const char *export_path);

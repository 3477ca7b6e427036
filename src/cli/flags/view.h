/*
 * The view flags. Both tables fill a `struct view_options`, which needs view_options_deinit:
 *
 *     {"View", view_flags, offsetof(struct settings, view)},
 */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"
#include "cli/option.h"

/* For every command that shows stacks. Takes the letters F, g, i and t. */
extern const struct cli_option view_flags[];

/* For a command that keeps threads apart anyway: --threads is the first row. */
#define VIEW_FLAGS_WITHOUT_THREADS (view_flags + 1)

/* --pid, --tid and --time-range, for commands that read a file. */
extern const struct cli_option selection_flags[];

/* Warns of each pattern that matches nothing in the capture. */
void view_flags_check(const struct view_options *options, const struct capture *capture);

/* A `struct pattern_list`: adds to it. */
option_parser option_patterns;

option_parser option_tids;   /* a `tid_list`: adds to it */
option_parser option_range;  /* a `struct time_range` */
option_parser option_clock;  /* a `const char *`, which is checked to be a time of the clock */
option_parser option_frames; /* the whole `struct view_options` */

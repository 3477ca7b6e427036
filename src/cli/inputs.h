/* Several captures, or the directory of a watch, as the input of one command. */
#pragma once

#include "analysis/view_options.h"
#include "capture/merge.h"
#include "watch/rolling_dir.h"

/* Lists the operands, and the captures of those that are directories, as far as they reach into
 * that time. The list ends with NULL, and needs path_list_deinit either way. */
struct error *choose_captures(char **operands, const struct clock_range *clock, path_list *chosen)
    must_check;

/* `paths` ends with NULL. Only one file is open at a time, however many there are. */
struct error *merge_files(struct merge *merge, char **paths) must_check;

/*
 * Opens the FILE operands of a view as one capture, checks `options` against it, and turns --from,
 * --to and --for into their time range. `capture` needs capture_deinit either way.
 */
struct error *open_view_operands(char **operands, struct view_options *options,
                                 struct capture *capture) must_check;

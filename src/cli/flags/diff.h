/* --diff and --normalize, for `report`, `export` and `view`. */
#pragma once

#include "analysis/totals/diff.h"
#include "cli/command.h"

struct diff_settings {
    const char *base; /* NULL without --diff */
    struct diff_choices choices;
};

/* Fills a `struct diff_settings`. */
extern const struct cli_option diff_flags[];

/* After parsing: exits if the flags do not go together. */
void diff_flags_finish(const struct command *command, const struct diff_settings *settings,
                       const struct view_options *view);

/* Start zeroed. */
struct comparison {
    struct capture base;
    struct diff diff;
};

/* `comparison` needs comparison_deinit either way. */
struct error *comparison_open(const struct diff_settings *settings, const struct capture *current,
                              const struct view_options *view, struct comparison *comparison)
    must_check;
void comparison_deinit(struct comparison *comparison);

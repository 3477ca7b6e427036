/*
 * Which code is the user's own: what is outside the standard library and installed packages, the
 * tool that was run with -m or by a console script, and what --own adds. Native code counts only
 * where it has source lines. docs/reference/explain.md gives the rules.
 */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

struct own_code {
    const struct capture *capture;
    VECTOR(char *) globs;         /* of --own, for any run of a path's components */
    struct intern_table tools;    /* names of top-level packages */
    struct intern_table projects; /* the directories that own Python code is imported from */
    struct intern_table prefixes; /* where the interpreters are installed, ending with a slash */
    bool runs_string;             /* the program was given with -c */
    struct map verdicts;          /* module << 32 | file -> 1, plus 1 if it is own */
};

void own_code_init(struct own_code *own, const struct capture *capture,
                   const struct view_options *options);

/* Accepts a zeroed one. */
void own_code_deinit(struct own_code *own);

bool own_code_has(struct own_code *own, const struct capture_frame *frame);

/* Whether the user built it, or chose it with --own: with source lines, its code would be theirs.
 */
bool own_code_has_module(const struct own_code *own, const struct capture_module *module);

/* Whether a pattern of --own matches any file or module of the capture. */
bool own_pattern_is_used(const struct capture *capture, const char *pattern);

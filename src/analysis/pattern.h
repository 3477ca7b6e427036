/* The lists of --show, --hide, --focus and --callers: globs of abi/trace/call_pattern.h, with
 * commas between. */
#pragma once

#include <stdbool.h>

#include "abi/trace/call_pattern.h"
#include "base/vector.h"

/* A zeroed list matches nothing. */
struct pattern_list {
    VECTOR(struct call_pattern) patterns;
};

void pattern_list_deinit(struct pattern_list *list);

/* Splits `text` at commas, except after a backslash. False if a pattern or a module is empty. */
bool pattern_list_add(struct pattern_list *list, const char *text);

/* `path` is a frame_origin, and `file` is the source file, or "". MODULE may match either. */
bool pattern_matches(const struct call_pattern *pattern, const char *name, const char *path,
                     const char *file);
bool pattern_list_matches(const struct pattern_list *list, const char *name, const char *path,
                          const char *file);

/* The filters of `trace` and `replay` as the user gave them. Zeroed rules keep every call. */
#pragma once

#include "abi/trace/call_filter.h"
#include "abi/trace/call_pattern.h"
#include "base/error.h"
#include "base/vector.h"

struct call_rule {
    char *text;
    enum call_mark mark;
    struct call_pattern pattern; /* set by call_rules_compile */
};

struct call_rules {
    struct call_filter filter; /* the threshold is in nanoseconds */
    enum pattern_syntax syntax;
    VECTOR(struct call_rule) list;
};

/* "regex" and "glob", then NULL. */
extern const char *const pattern_syntax_names[];

void call_rules_deinit(struct call_rules *rules);

/* `text` may hold several patterns, with semicolons between them. */
void call_rules_add(struct call_rules *rules, enum call_mark mark, const char *text);

/* Once the syntax is known, and before any matching. */
struct error *call_rules_compile(struct call_rules *rules) must_check;

/* `path` is of a native function's module or a Python function's file. */
uint32_t call_rules_marks(const struct call_rules *rules, const char *name, const char *path);

/* The letter of the flag that gives `mark`. */
char call_mark_flag(enum call_mark mark);

/* call_pattern_init, with an error that says what is wrong. */
struct error *call_pattern_compile(const char *text, enum pattern_syntax syntax,
                                   struct call_pattern *pattern) must_check;

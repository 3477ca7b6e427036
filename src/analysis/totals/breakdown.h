/* A profile by function or by line: what the tables of a report are made from. */
#pragma once

#include "analysis/totals/profile.h"

enum grouping {
    GROUP_FUNCTIONS,
    GROUP_LINES,      /* a frame without a line counts as its function */
    GROUP_ONLY_LINES, /* all time goes to the innermost line of Python or of own code */
};

/* A function, or one line of it. */
struct entry {
    const struct function *function;
    struct str file, shown_file;
    uint32_t line; /* a whole function has its first line; 0 if unknown or not wanted */
    uint64_t self, total;
    struct call_stats stats; /* in a trace */
    /* See jit_share.h: the time as the innermost Python function, and the part under JIT code. */
    uint64_t own_ns, jit_ns;
};

struct breakdown {
    VECTOR(struct entry) entries; /* by key, from 1; some may have no time */
    struct call_tree tree;        /* finished, the largest child first */
};

/* The profile must outlive the breakdown, and get no more sites meanwhile. */
void breakdown_init(struct breakdown *breakdown, struct profile *profile, enum grouping grouping);

/* Accepts a zeroed breakdown. */
void breakdown_deinit(struct breakdown *breakdown);

enum sort_key {
    SORT_SELF,
    SORT_TOTAL,
    SORT_NAME,
    /* Only for a trace. */
    SORT_CALLS,
    SORT_MEAN,
    SORT_MIN,
    SORT_MAX,
    SORT_KEY_COUNT,
};

/* Each key settles the ties of those before it. A zeroed one is by self time. */
struct sort_order {
    enum sort_key keys[SORT_KEY_COUNT];
    size_t count;
};

/* The entries that have any time or calls, in order, as an array to free. */
struct entry *breakdown_rank(const struct breakdown *breakdown, struct sort_order order,
                             size_t *count);

/* Initialises `callers` as a finished tree; see call_tree_invert. False if nothing matches. */
bool breakdown_callers(const struct breakdown *breakdown, const struct pattern_list *functions,
                       uint32_t max_depth, struct call_tree *callers);

/* Appends "file:line", or else the module, or nothing. Not escaped. */
void entry_put_location(const struct entry *entry, struct buffer *out);

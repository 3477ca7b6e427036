/* The modules whose symbols fall short, and how much of a view's time that hides. */
#pragma once

#include "analysis/view.h"

struct symbol_gap {
    module_id module;
    /*
     * The time in its unnamed code if it lacks names, in all its code if it lacks lines, and in or
     * below its code if its lines are incomplete.
     */
    uint64_t hidden_ns;
    bool lacks_names;
};

struct symbol_gaps {
    VECTOR(struct symbol_gap) list; /* most time first */
    uint64_t total_ns;
};

void symbol_gaps_init(struct symbol_gaps *gaps, const struct view *view);
void symbol_gaps_deinit(struct symbol_gaps *gaps);

struct gap_texts {
    const char *path, *problem, *cure;
};

struct gap_texts symbol_gap_texts(const struct capture *capture, module_id id);

/* Appends "12.0% of the time lacks names: libz.so is stripped; ...". Not escaped. */
void describe_symbol_gap(const struct capture *capture, const struct symbol_gaps *gaps,
                         const struct symbol_gap *gap, struct buffer *out);

/* Time added up by any key, for the reports that are not about functions. */
#pragma once

#include "analysis/view.h"

struct row_key {
    uint32_t parts[4];
};

struct row {
    struct row_key key;
    uint64_t ns, count, longest_ns;
    uint64_t sums[2]; /* for the table's owner */
    /* Of all that was added, the stack with the most time, and a thread that had it. */
    stack_id stack;
    thread_id thread;
    uint64_t stack_ns;
    /* For the table's owner too. */
    string_id names[3];
    stack_id other_stack;
};

/* A zeroed table is empty. */
struct rows {
    VECTOR(struct row) rows;
    struct intern_table keys;
    struct map stacks; /* row << 32 | stack -> time */
};

void rows_deinit(struct rows *rows);

/* The row is valid until the next call. */
struct row *rows_add(struct rows *rows, struct row_key key, thread_id thread, stack_id stack,
                     uint64_t ns);

/* The largest first. Nothing may be added afterwards. */
void rows_sort(struct rows *rows);

/* The same, but with the rows together that have the same first part of their key. */
void rows_sort_in_groups(struct rows *rows);

/* After that: the number of rows in a group, and the first of them. */
size_t rows_group(const struct rows *rows, uint32_t part, const struct row **first);

/* The visible stack up to its innermost Python frame, or all of it if it has none. */
node_id python_place(const struct view *view, stack_id stack);

/* Fills two parts of a key with that place, less the line of its innermost frame. */
void python_function_key(const struct view *view, stack_id stack, uint32_t parts[2]);

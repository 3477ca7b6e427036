/*
 * A profile in the user's terms, whatever its measure. Each amount belongs to the innermost line of
 * their own code in its stack, and what runs below that line is what the line spends it in.
 *
 *     cleanup(explained_lines_deinit) struct explained_lines lines;
 *     explained_lines_init(&lines, &profile);
 *     vector_for_each(line, &lines.own)
 *         print(site_get(&profile.view.sites, line->site), line->amount);
 */
#pragma once

#include "analysis/totals/profile.h"

struct explained_line {
    site_id site; /* one at that line. In a trace, a line is a whole function */
    uint64_t amount;
    uint64_t calls; /* in a trace */
    node_id node;   /* of `callees`; its children are the first calls out of the line */
};

typedef VECTOR(struct explained_line) explained_line_list;

struct explained_lines {
    const struct view *view;
    /*
     * The largest first. A stack with no own code goes to `other`, by its innermost Python line, or
     * without one by the interpreter's outermost function, or else by its innermost function.
     */
    explained_line_list own, other;
    uint64_t own_amount, other_amount;
    struct call_tree callees; /* finished. Below each line's node, keys are function ids */
};

/* `profile` has the shape TREE_SHALLOW, and must outlive the lines. */
void explained_lines_init(struct explained_lines *lines, const struct profile *profile);

/* Accepts a zeroed one. */
void explained_lines_deinit(struct explained_lines *lines);

/* The deepest named function that has a good part of a call's amount; or 0 for the call itself. */
node_id explained_hot_spot(const struct explained_lines *lines, node_id call);

/* Appends the short or whole name of a node of `callees`. The body of a module is "import NAME".
 * Not escaped. */
void explained_put_callee(const struct explained_lines *lines, node_id node, bool is_whole,
                          struct buffer *out);

/* The innermost own site of a node of the view's stacks, or 0. */
site_id own_site_of(const struct view *view, node_id id);

/* Whether two sites are one line, as a lambda and its caller may be. */
static inline bool is_same_line(const struct site *a, const struct site *b)
{
    return a->file.data == b->file.data && a->line == b->line &&
           (a->line || a->function == b->function);
}

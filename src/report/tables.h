/* The tables of a report, as text. Shares are of the profile's total. */
#pragma once

#include "analysis/totals/breakdown.h"
#include "report/printer.h"

/* For traced calls it adds their counts, under the heading `counted`, and their durations. */
void print_flat_table(struct printer *printer, const struct profile *profile,
                      const struct entry *entries, size_t count, const char *counted);

/* A tree whose keys are a breakdown's entries, and how much of it to show. */
struct tree_part {
    const struct breakdown *breakdown;
    const struct call_tree *tree;
    bool inverted; /* children are callers, so self time means nothing */
    bool with_calls;
    bool of_imports;    /* its entries are modules */
    uint64_t least;     /* smaller nodes are left out */
    uint32_t max_depth; /* deeper ones too */
};

static inline bool tree_part_has(const struct tree_part *part, const struct call_node *node)
{
    return node->total >= part->least && node->depth <= part->max_depth;
}

/* Stops after `limit` rows. Returns how many of the tree's nodes it did not reach or left out. */
size_t print_tree_table(struct printer *printer, const struct profile *profile,
                        const struct tree_part *part, size_t limit);

/* report --diff. */
#pragma once

#include "analysis/totals/breakdown.h"
#include "analysis/totals/diff.h"

struct diff_table {
    enum sort_key sort; /* up to SORT_CALLS */
    size_t limit;
    uint64_t least; /* of the larger of a function's totals */
    bool json;
};

/* To standard output. */
struct error *report_diff(const struct diff *diff, const struct diff_table *table) must_check;

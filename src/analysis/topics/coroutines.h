/* The time of a trace's coroutines from start to finish (capture/suspended.h), by function. */
#pragma once

#include "analysis/totals/profile.h"

struct coroutine_row {
    site_id site;
    struct call_stats stats;
};

typedef VECTOR(struct coroutine_row) coroutine_rows;

/*
 * Appends those of a profile of calls, the longest in all first. A function that was never
 * suspended is left out, since its calls say it all.
 */
void find_coroutines(const struct profile *profile, coroutine_rows *rows);

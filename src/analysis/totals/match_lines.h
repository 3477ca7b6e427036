/*
 * Finds which line of one run is which of another. A capture holds no source, so after an edit the
 * lines of a function are recognised by what they call, and the rest by their distance from those.
 */
#pragma once

#include "analysis/totals/profile.h"

/*
 * `keys` has an array by site for each profile, with the keys of their functions. Those are
 * replaced with keys of lines, which count from 1 in the same order; their number is returned. A
 * site that is neither Python nor own code gets 0.
 */
uint32_t match_lines(const struct profile *const profiles[2], uint32_t *const keys[2]);

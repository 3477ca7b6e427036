/*
 * Finds which function of one run is which of another. Between them the program may have been
 * edited, installed elsewhere, or compiled in a process with another pid.
 */
#pragma once

#include "analysis/sites.h"

/*
 * Gives each function a key, which it shares with its counterpart. Keys count from 1 in the order
 * of names, paths and lines; their number is returned. `keys` gets an array by function id for
 * `base` and one for `current`, to free.
 */
uint32_t match_functions(const struct site_table *base, const struct site_table *current,
                         uint32_t *keys[2]);

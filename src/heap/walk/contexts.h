/* The tree in which a contextvars.Context keeps its values. Paths do not spell its inner edges. */
#pragma once

#include "heap/walk/state.h"

/* `count` words in a row: a variable and its value, or NULL and a node, and so on. */
void read_context_pairs(struct walk *walk, uint64_t pairs, uint64_t count);

void read_context_branches(struct walk *walk, uint64_t node);

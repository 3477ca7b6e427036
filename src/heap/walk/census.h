#pragma once

#include "heap/walk/state.h"

/* Fills and seals the index with the objects in the allocators' blocks. */
void census_take(struct walk *walk);

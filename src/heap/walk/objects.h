#pragma once

#include "heap/walk/state.h"

/* Adds the next node of the index to the graph, with its edges and the size that getsizeof gives.
 */
void read_object(struct walk *walk, uint64_t object);

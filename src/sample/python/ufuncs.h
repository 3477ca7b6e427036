/*
 * Names for the loops of a stripped NumPy, such as `numpy.exp[float64]`. NumPy picks its loops for
 * the CPU when it is imported, so they are in no table of the file, and are read from the ufuncs.
 */
#pragma once

#include "sample/tracker.h"

/* Call it often. It reads a process only once a sample has met such a NumPy. */
void ufunc_names_update(struct tracker *tracker, uint64_t now_ns);

/*
 * The span that a suspended task or greenlet is in. The Python package keeps that in a context
 * variable, as an object of its class `_Entered` (python/pyweft/_spans.py).
 */
#pragma once

#include "cpython/suspended/reader.h"

/* That object among the values of a contextvars.Context, or 0. */
uint64_t span_in_context(struct suspended_reader *reader, uint64_t context);

/* Appends the labels of the innermost span that is not over: keys and values, each ended by a NUL.
 */
void span_read_labels(struct suspended_reader *reader, uint64_t span, struct buffer *labels);

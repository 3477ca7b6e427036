/*
 * The span that a thread, a suspended task or a greenlet is in. The Python package keeps that in a
 * context variable, as an object of its class `_Entered` (python/pyweft/_spans.py).
 */
#pragma once

#include "cpython/suspended/reader.h"

/* That object among the values of a contextvars.Context, or 0. */
uint64_t span_in_context(struct suspended_reader *reader, uint64_t context);

struct span_bounds {
    uint64_t begun_ns, open_ns; /* it had begun by the one time, and was still open at the other */
};

#define SPAN_OPEN_NOW ((struct span_bounds){UINT64_MAX, UINT64_MAX})

/*
 * Appends the labels of the innermost span that is within those bounds. They are
 * keys and values, each ended by a NUL, and the span's name is the first value. False if a span
 * cannot be read.
 */
bool span_read_labels(struct suspended_reader *reader, uint64_t span, struct span_bounds bounds,
                      struct buffer *labels);

/* Both of those, for an empty `labels`. False, with no labels, if the span kept changing. */
bool context_read_labels(struct suspended_reader *reader, uint64_t context,
                         struct span_bounds bounds, uint64_t *span, struct buffer *labels);

/*
 * Finds the spans that were already open when pyweft attached. A program tells of a thread's span
 * only when that changes, so until it first does, the span is read from the thread's context.
 */
#pragma once

#include "process/registry.h"

/* Takes each snapshot's notes, before its sample is written. */
void older_spans_sight(struct thread *thread, const struct python_notes *notes, uint64_t time_ns);

/*
 * Measures what the hooks add to a call, on this interpreter and CPU, so that reports can
 * take it out. It times a loop of calls before the hooks go in and again afterwards, which takes
 * about two milliseconds. None of those calls reaches the trace.
 *
 * The thread must be held and have the GIL. Both functions release it while Python code runs.
 */
#pragma once

#include "agent/python/python.h"

struct calibration {
    void *globals;                           /* NULL if nothing is to be measured */
    uint64_t plain_ticks[DEFINE_KIND_COUNT]; /* by enum trace_definition_kind */
    uint64_t probe_ticks; /* every time is scaled to the speed at which a probe takes this long */
};

void calibration_begin(struct agent_thread *thread, struct calibration *calibration);

/* Writes a TRACE_CALL_COSTS record. */
void calibration_end(struct agent_thread *thread, struct calibration *calibration);

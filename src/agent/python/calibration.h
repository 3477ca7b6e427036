/*
 * Measures what the hooks add to a call and to a line, on this interpreter and CPU, so that
 * reports can take it out. It times loops before the hooks go in and again afterwards, which takes
 * about two milliseconds. None of those calls reaches the trace.
 *
 * The thread must be held and have the GIL. Both functions release it while Python code runs.
 */
#pragma once

#include "agent/python/python.h"

/* There is a loop of calls for each enum trace_definition_kind, and then one of lines. */
enum {
    LINE_LOOP = DEFINE_KIND_COUNT,
    LOOP_COUNT
};

struct calibration {
    void *globals; /* NULL if nothing is to be measured */
    uint64_t plain_ticks[LOOP_COUNT];
    uint64_t probe_ticks; /* every time is scaled to the speed at which a probe takes this long */
};

void calibration_begin(struct agent_thread *thread, struct calibration *calibration);

/* Writes a TRACE_CALL_COSTS record. */
void calibration_end(struct agent_thread *thread, struct calibration *calibration);

/* Pairs the start of each coroutine with its finish, and writes a value of MEASURE_COROUTINE. */
#pragma once

#include "trace/state.h"

/* Takes a TRACE_COROUTINE_START or a TRACE_COROUTINE_FINISH. */
void trace_take_coroutine(struct trace_session *session, const struct traced_thread *thread,
                          struct trace_record record, struct str payload);

/* The interpreter's events in a trace: collections, imports, exceptions and audited events. */
#pragma once

#include "trace/state.h"

/* Takes a TRACE_EVENT record. */
void trace_take_event(struct trace_session *session, struct traced_thread *thread,
                      struct trace_record record, struct str payload);

/* Turns the values that an agent recorded into text. */
#pragma once

#include "trace/state.h"

/* Fills `session->values`, one for each argument. They are valid until the next call. */
void trace_format_values(struct trace_session *session, struct traced_thread *thread,
                         struct str payload);

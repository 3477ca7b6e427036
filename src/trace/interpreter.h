/* Tells an agent about the CPython in its process. Each appends its reply, if it has one. */
#pragma once

#include "trace/state.h"

/* For ASK_INTERPRETER. */
void trace_answer_interpreter(struct trace_session *session, struct traced_thread *thread,
                              struct str question, struct buffer *reply);

/* For ASK_SYMBOLS. */
void trace_answer_symbols(struct trace_session *session, struct traced_thread *thread,
                          struct str question, struct buffer *reply);

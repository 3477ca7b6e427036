/* Answers the agents' requests for plans. */
#pragma once

#include "trace/native/tracer.h"

/* Appends the answer to an enum plan_request. */
void native_tracer_answer(struct native_tracer *tracer, struct traced_thread *thread,
                          uint32_t request, struct str question, struct buffer *answer);

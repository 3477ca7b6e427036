/*
 * Tells pyweft when a coroutine starts and when it finishes. Each step in between is a call of its
 * own, which does not say whose it is.
 */
#pragma once

#include "agent/python/python.h"

/* A flag of a trace_function, as is FUNCTION_RENAMES_THREAD. It keeps calls off the fast paths. */
enum {
    FUNCTION_IS_COROUTINE = 1 << 14
};

/* Just after the entry of its first step. */
void coroutine_start(struct agent_thread *thread, const void *frame,
                     struct trace_function function);

/* Just before the exit of its last. */
void coroutine_finish(struct agent_thread *thread, const void *frame,
                      struct trace_function function);

/* Before 3.12, those two for any step. `result` is NULL if it has raised an exception. */
void coroutine_enter_step(struct agent_thread *thread, const void *frame,
                          struct trace_function function);
void coroutine_leave_step(struct agent_thread *thread, const void *frame,
                          struct trace_function function, const void *result);

/* The agent as a tool of sys.monitoring, from 3.12 on. */
#pragma once

#include "agent/python/python.h"

/* NULL for events that are not wanted. */
struct tool_callbacks {
    vectorcall *start, *resume, *throw, *leave, *yield, *unwind;
    vectorcall *call, *c_return, *c_raise;
};

/*
 * Takes a tool id if it has none, and enables these callbacks, those of events.h that `events`
 * needs, and nothing else. On failure an exception may be set.
 */
bool tool_set(struct python_interpreter *interpreter, const struct tool_callbacks *callbacks,
              uint32_t events);

/* Stops its events, and gives its id back. */
void tool_free(struct python_interpreter *interpreter);

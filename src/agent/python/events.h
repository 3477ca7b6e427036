/*
 * The interpreter's events other than calls. Each is caught in one place, and goes from there to
 * the ring of a trace, or to the probes (providers.h).
 */
#pragma once

#include "abi/trace/trace_probe.h"
#include "agent/python/python.h"

/* Those that anyone wants now: enum python_event. */
extern uint32_t wanted_events;

/* The events that a trace records. */
uint32_t events_of_trace(void);

/*
 * Puts in or takes out the hooks for collections and imports, and sets `wanted_events`. The thread
 * must be running that interpreter.
 */
void events_set(struct python_interpreter *interpreter, uint32_t events);

void events_take_audit(const char *name, void *arguments);

/* For each audited `import`, whichever events are wanted. */
void events_note_import(void *arguments);

/* Before 3.12: installs the agent's trace function while lines are wanted and there is none. */
void events_update_trace_function(void *state);

/* From 3.12: the callbacks for sys.monitoring's LINE, JUMP and RAISE. */
vectorcall events_on_line, events_on_jump, events_on_raise;

/* Fires a probe that names a place in a function. */
void events_fire_at(enum python_event event, void *code, int line);

/*
 * `pyweft probes`: the interpreter's events as USDT probes and LTTng tracepoints. A thread of the
 * agent's looks at what the consumers have enabled, and gives the main interpreter just those
 * hooks. None of it needs pyweft once the interpreter has started.
 */
#pragma once

#include "agent/python/python.h"

/* With the GIL. If pyweft `attaches` to a running process, the probes end when pyweft does. */
void probes_start(struct agent_thread *thread, struct python_interpreter *interpreter,
                  bool attaches);

/* Without the GIL. Takes their hooks out, if there are any. */
void probes_leave(void);

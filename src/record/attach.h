/* Starts a trace of a running process. */
#pragma once

#include "record/signals.h"
#include "trace/session.h"

/*
 * After trace_session_start. Serves the session until the hooks are set, or a signal comes. The
 * children are the descendants that run Python or the same program, such as a server's workers.
 * One that cannot be attached to is left out with a warning.
 */
struct error *attach_agent(struct trace_session *session, pid_t pid, bool takes_children,
                           const struct signals *signals) must_check;

/* When the traced threads were off the CPU, from the context-switch records of perf events. */
#pragma once

#include "trace/state.h"

/* Follows `pid` from its next exec on, and all its children. NULL, with a note, if not allowed. */
struct schedule_log *schedule_log_create(struct trace_session *session, pid_t pid);

/* Follows a running process too, or notes why it cannot. */
void schedule_log_add(struct schedule_log *log, pid_t pid);

/* Accepts NULL. */
void schedule_log_destroy(struct schedule_log *log);

void schedule_log_drain(struct schedule_log *log);

/* Records the wait that the thread is in, if any, as ending then. */
void schedule_end_wait(struct trace_session *session, struct traced_thread *thread,
                       uint64_t time_ns);

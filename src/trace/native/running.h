/* Changing the code of a process that pyweft has attached to, while its threads are stopped. */
#pragma once

#include "trace/state.h"

/* Waits until all threads could be stopped with no change to their system calls. */
struct error *running_await_chance(pid_t pid, uint64_t patience_ns) must_check;

/* Answers an enum attach_request. */
void running_answer(struct trace_session *session, const struct traced_thread *thread,
                    uint32_t request, struct buffer *reply);

/*
 * From each process that was attached to, after the session has finished, with no thread under
 * ptrace. Python's hooks remove themselves.
 */
void running_remove_patches(struct trace_session *session);

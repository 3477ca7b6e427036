/* The traced processes and threads, which pyweft learns of from the slots that their agents claim.
 */
#pragma once

#include "trace/state.h"

/* Whether the process has the session's shared file, as its thread `tid` shows. */
bool trace_has_joined(const struct trace_session *session, pid_t pid, pid_t tid);

/* What pyweft calls a thread of `pid`, given what the agent calls it. */
pid_t trace_outer_tid(const struct trace_session *session, pid_t pid, pid_t tid);

/* Adds those of the newly claimed slots, oldest program first. True if any has to wait. */
bool trace_add_new_threads(struct trace_session *session);

/* Catches up with what is not in its ring: a new name, and calls lost in signal handlers. */
void trace_check_thread(struct trace_session *session, struct traced_thread *thread);

/* Ends its track and frees it. Unless it `frees_slot`, no other thread gets its ring. */
void trace_remove_thread(struct trace_session *session, struct traced_thread *thread,
                         bool frees_slot);

/* After a change to its command, its Python version or its call costs. */
void trace_describe_process(struct traced_process *process);

/*
 * Whether the ids in its slot are those of a thread that has the shared memory. A target writes
 * them, and must not get pyweft to read or stop some other process.
 */
bool trace_is_genuine(struct trace_session *session, struct traced_thread *thread);

/* Reads the mappings of the thread's process anew. NULL if there is no code at `address`. */
const struct mapping *trace_find_code(struct trace_session *session, struct traced_thread *thread,
                                      uint64_t address);

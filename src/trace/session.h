/* One run of `trace` on pyweft's side: the rounds over the threads' rings. */
#pragma once

#include "trace/state.h"

/* Before the command is forked. `options` must outlive the session. */
struct error *trace_session_create(const struct trace_options *options,
                                   struct trace_session **result) must_check;

/* Accepts a pointer to NULL. */
void trace_session_destroy(struct trace_session **variable);

/* `pid` is about to run the command. From now on `session->source` can be driven. */
struct error *trace_session_start(struct trace_session *session, struct registry *registry,
                                  pid_t pid) must_check;

/* Drains a part of each ring, and returns when to call again at the latest. */
uint64_t trace_session_advance(struct trace_session *session, uint64_t now_ns);

/* Takes the records out of one ring. */
#pragma once

#include "trace/state.h"

enum drain_result {
    DRAIN_EMPTY,
    DRAIN_MORE,
    DRAIN_BROKEN, /* the target has written over the ring */
};

/* Reads a bounded part of what lies before `head`. */
enum drain_result trace_drain(struct trace_session *session, struct traced_thread *thread,
                              uint64_t head);

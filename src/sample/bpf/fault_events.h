/* The perf events, one on each CPU, that run the BPF program at every page fault. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* A zeroed one is closed. */
struct fault_events {
    VECTOR(int) fds;
};

/* `events` needs fault_events_close either way. */
struct error *fault_events_open(struct fault_events *events, int program) must_check;

void fault_events_close(struct fault_events *events);

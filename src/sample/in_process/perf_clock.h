/*
 * A perf clock on a thread's time in user mode, which sends it SAMPLER_SIGNAL at any rate. pyweft
 * holds the descriptor, so the program has none to close, and the clock stops if pyweft dies.
 */
#pragma once

#include "sample/in_process/link.h"

/* NULL if this kernel allows pyweft such clocks. */
struct error *perf_clock_probe(void) must_check;

/* Opens the thread's clock if it has none, and keeps it going. It closes at a pause. */
void perf_clock_maintain(struct linked_thread *thread, uint64_t period_ns);

/* The same for an event that signals every FAULT_PERIOD-th page fault in user mode. */
void perf_faults_maintain(struct linked_thread *thread);

/* Closes both for good. */
void perf_clock_close(struct thread *thread);

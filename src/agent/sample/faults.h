/*
 * How many pages a thread has touched for the first time since its last sample of that. A perf
 * event signals every FAULT_PERIOD-th fault in user mode. The ticks pick up what it cannot see:
 * faults inside system calls, huge pages, and everything where perf events are not allowed.
 */
#pragma once

#include <ucontext.h>

#include "agent/sample/thread.h"

/* For the calling thread, when it has joined. */
void faults_start(struct sampled_thread *thread);

/* Whether the signal that is being handled has found the kernel at work on a page fault. */
bool faults_took_tick(struct sampled_thread *thread, const ucontext_t *context,
                      struct touched_pages touched);

/* Those that the caller's present stack is to stand for; mostly none. */
struct touched_pages faults_take_pages(struct sampled_thread *thread, bool is_at_fault);

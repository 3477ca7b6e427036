/*
 * Samples page faults from outside, with nothing in the target.
 *
 * A perf event wakes pyweft at every FAULT_PERIOD-th fault in user mode, and pyweft then reads the
 * thread's Python frames. If the thread has run on for too long by then, the stack is a gap. The
 * ticks take from /proc what that event cannot see: faults inside system calls, huge pages, and
 * everything where perf events are not allowed.
 */
#pragma once

#include "sample/sampler.h"

/* Sets the sampler's descriptor, which the caller closes. */
void polled_faults_start(struct sampler *sampler);

/* Leaves out the faults that the process has had so far. */
void polled_faults_skip(struct process *process);

/* Takes those that perf events have told of. */
void polled_faults_read(struct sampler *sampler);

/* For a thread that a tick has found running. */
void polled_faults_tick(struct sampler *sampler, struct thread *thread);

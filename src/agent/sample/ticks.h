/*
 * Takes CPU samples, in the handler of SAMPLER_SIGNAL. The signal has two sources:
 *
 * - The thread's timer (timer.h) works everywhere, but no faster than the kernel ticks.
 * - Where it is allowed, pyweft also opens a perf clock on the thread. That has any rate, but
 * counts only in user mode, so the timer still stands for the time in the kernel.
 */
#pragma once

#include "agent/sample/arch.h"
#include "agent/sample/thread.h"

/* Installs the handler, or puts it back. glibc installs its own when the first thread is created.
 */
bool ticks_take_signal(void);

/* In place of rt_sigaction, for a program that sets this signal's action by a bare system call. */
void ticks_change_action(const struct kernel_sigaction *wanted, struct kernel_sigaction *before);

/* Has the calling thread join the recording, and starts its timer. */
void ticks_start(struct sampled_thread *thread);

/* The same for a thread that may be unknown so far. Signals must be blocked; see thread_adopt. */
void ticks_join(ucontext_t *context);

/* Restarts the calling thread's timer, whose signal may have gone to another handler. */
void ticks_resume(struct sampled_thread *thread);

/* Has each thread of the process join when it next runs. None is woken for that. */
void ticks_invite_threads(void);

/* In the child of a fork. */
void ticks_forget_parent(void);

/* Deletes every timer of the process. */
void ticks_stop(void);

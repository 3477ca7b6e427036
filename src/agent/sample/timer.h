/*
 * Timers on a thread's own CPU time. The kernel looks at them at its tick, and raises the signal
 * only as the thread returns to user mode, so that no system call is ever cut short.
 *
 * Each expires once. Whatever keeps the handler from running therefore also stops the timer.
 */
#pragma once

#include "agent/sample/session.h"

enum {
    NO_TIMER = -1
};

/* For thread `tid` of this process. Its signal carries `value`. */
int cpu_timer_create(pid_t tid, int value);

/* It expires at the first tick that finds the thread running, once it has run for `ns`. */
void cpu_timer_start(int timer, uint64_t ns);

/* Safe against another thread that deletes the same one. */
void cpu_timer_delete(int *timer);

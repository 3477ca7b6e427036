/*
 * Places the CPU time that a thread has used while pyweft was held up, as by a slow disk or by a
 * hypervisor. Nothing says what it ran meanwhile, so the samples on both sides share that time. The
 * one before gets half. Those after it get the other half bit by bit, so that a brief phase, such
 * as the program's exit, gets at most twice what it was seen to last. What is left when the thread
 * stops running also goes to the one before.
 */
#pragma once

#include "sample/observation.h"

/* The thread was found running at `seen_ns`. `written` is the sample of that tick, or NULL. */
void late_polls_note_tick(struct thread *thread, uint64_t seen_ns,
                          const struct observation *written);

/* Call it after each look at the thread, before its CPU time is counted. */
void late_polls_check(struct thread *thread);

/*
 * The same after reading the target's memory. Such a read waits for a thread that is forking, so
 * if the thread still runs, the time belongs to the stack that it has now.
 */
void late_polls_check_after_read(struct thread *thread);

/* The time that a thread takes to stop belongs to the stack at which it stops. */
void late_polls_await_stop(struct thread *thread);

/* Returns what a tick of `tick_ns` weighs in addition, and adds that to the thread's account. */
uint64_t late_polls_take_share(struct thread *thread, uint64_t tick_ns);

/* The thread has been found not to run any more. */
void late_polls_end_run(struct thread *thread);

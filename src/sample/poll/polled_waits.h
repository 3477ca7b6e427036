/* Finds out by polling which threads are blocked, and where. ledger.h decides for how long. */
#pragma once

#include "sample/outside.h"

/* Polls one thread. True if it is running, or ready to. See struct wait_reading for the flag. */
bool polled_waits_poll(struct outside *outside, struct thread *thread, bool is_sampled_tracee,
                       uint64_t now_ns);

/* Whether the thread is even now in the wait that the last poll found. */
bool polled_waits_has_stayed(struct thread *thread);

/* Whether the last poll found that its process may not be read. */
bool polled_waits_is_refused(struct thread *thread);

/*
 * Waits that are too short to be read from outside are caught when a stop lands in one. If the
 * thread has had such waits, copy it into `outside`, and record that.
 */
bool polled_waits_want_snapshot(struct thread *thread);
void polled_waits_record(struct outside *outside, struct thread *thread, long system_call);

/* For such a stop that takes no snapshot, so that the switches it causes pass for no other wait. */
void polled_waits_skip(struct thread *thread);

/* How long a thread that has just been woken, and stopped, is known to have been in its wait. */
uint64_t polled_waits_ended_ns(struct thread *thread, uint64_t now_ns);

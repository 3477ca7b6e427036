/*
 * Reads blocked threads from outside, without waking them. A blocked thread does not move, so a
 * wait is read once, and afterwards only checked.
 */
#pragma once

#include "sample/outside.h"
#include "target/proc/descriptors.h"

/* False where the kernel keeps no such counts. */
bool thread_read_schedule(struct thread *thread, struct schedule *schedule);

enum thread_activity thread_read_call(struct thread *thread, struct blocked_call *call);

/* As descriptors_read. */
bool thread_read_descriptors(struct thread *thread, const struct blocked_call *call,
                             struct descriptors *descriptors);

/* By its state, which anyone may read. See struct wait_reading for the flag. */
bool thread_is_blocked(const struct thread *thread, bool is_sampled_tracee);

/* Whether the thread's counts are still `then`. */
bool thread_has_not_run(struct thread *thread, const struct schedule *then);

/* Whether the thread has stayed in `call` since `then` was read. */
bool thread_has_stayed(struct thread *thread, const struct schedule *then,
                       const struct blocked_call *call);

struct wait_reading {
    /* Set by the caller. */
    const frame_id *kernel; /* the innermost part of its stack, if that is known */
    size_t kernel_count;
    bool is_sampled_tracee; /* so in a tracing stop it is waiting for pyweft, which is no wait */
    bool skips_descriptors;

    struct schedule schedule; /* from before the wait was read */
    struct observation wait;
};

enum wait_result {
    WAIT_NONE,  /* the thread is not blocked */
    WAIT_MOVED, /* it was, but not for long enough */
    WAIT_READ,
};

enum wait_result wait_read(struct outside *outside, struct thread *thread,
                           struct wait_reading *reading);

/*
 * When to read a wait again, or UINT64_MAX. A page that was not resident, or a list that another
 * thread was changing, need not spoil a long one. Each attempt doubles the time until the next.
 */
uint64_t wait_retry_ns(const struct observation *wait, uint64_t began_ns, uint64_t now_ns);

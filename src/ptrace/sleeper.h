/*
 * Threads that are blocked in a system call when pyweft wants to stop them for a moment.
 *
 * Most calls just go on afterwards. One with a relative timeout goes on for the time that was left.
 * The rest would give a short count or a late timeout, so their threads are not stopped.
 */
#pragma once

#include "ptrace/arch.h"

struct sleeper {
    pid_t tid;
    struct system_call call;
    uint64_t pc;
    uint64_t sleeps;   /* how often it has blocked in its life */
    uint64_t since_ns; /* see sleeper_time_wait; or 0 */
    bool is_hidden;    /* its call and its pc are unknown until it stops; see blocked_call_open */
};

/*
 * A thread that has been woken is still in its call until it gets a CPU, though /proc says that it
 * runs. A stop would then turn a socket's timeout into EINTR. This waits, briefly, until it has
 * run. Call it after the thread has been found running, as it may be woken at any moment before.
 */
void sleeper_await_run(pid_t tid);

/* False unless the thread is in a system call from which a stop would wake it. */
bool sleeper_read(pid_t tid, struct sleeper *sleeper);

/* Likewise, but a thread that is not asleep has then left any sleep that it had been in. */
bool sleeper_find(pid_t tid, struct sleeper *sleeper);

/* Whether its call would end as usual after a stop, in which a call is injected if `injects`. */
bool sleeper_may_be_stopped(const struct sleeper *sleeper, bool injects);

/* Whether it is still in the same sleep. */
bool sleeper_is_unmoved(const struct sleeper *sleeper);

/* Just before a stop, finds out when a wait with a timeout began. */
void sleeper_time_wait(struct sleeper *sleeper);

/*
 * Just before that stop ends, takes the time since then off the timeout in `stopped`. The argument
 * is never put back, which the C library's wrappers do not notice.
 */
void sleeper_deduct_wait(const struct sleeper *sleeper, struct stopped_thread *stopped);

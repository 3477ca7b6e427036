/*
 * Makes a polled thread's samples add up to its lifetime. The scheduler says how long it has run,
 * and how long it has waited for a CPU; it was blocked for the rest. Polls only decide which stacks
 * get that time. The scheduler does not count the time that a hypervisor steals, so time that no
 * wait can explain counts as waiting for a CPU too.
 */
#pragma once

#include "sample/observation.h"
#include "target/proc/blocked_call.h"

/* A stretch in which every poll has found the thread running. */
struct long_run {
    bool is_on;
    uint64_t sleeps, unplaced_ns; /* when the thread was last known to have slept */
    uint64_t first_unplaced_ns;
};

struct ledger {
    uint64_t polled_ns, settled_ns;
    struct schedule settled;
    /* Time off the CPU that no sample has yet. Counts lag, so it may be overdrawn. */
    int64_t unplaced_ns;
    uint64_t ready_ns;         /* set aside for the stack of a CPU sample */
    uint64_t untaken_ready_ns; /* see ledger_take_ready_time */
    /* When its last wait was found, and how much of `ready_ns` is from before that. */
    struct {
        uint64_t seen_ns, switches, ready_ns;
    } last_block;
    /* Once the thread's wait is over: how much longer than its weight it can have lasted. */
    uint64_t tail_limit_ns;
    bool wait_is_over;
    bool wait_is_long; /* more than one poll has found it */
    struct capture_sample last_brief_wait;
    uint64_t brief_seen_ns; /* when that was read */
    long unread_call;       /* of the last wait that ended before it could be read; or -1 */
    unsigned samples_since_blocked;
    uint64_t longest_gap_ns; /* between two polls that found it running, since its last wait */
    /* Unplaced time from before the current wait, which gets it only if it turns out brief. */
    struct {
        uint64_t ns, until_ns, longest_wait_ns;
    } missed;
    struct long_run long_run;
    /* Its CPU sample as of the last poll. A later one may be of the call that was to block. */
    struct capture_sample last_polled_run;

    struct schedule sampled;           /* as far as the thread's CPU account has it */
    uint64_t stop_run_ns, stop_sleeps; /* at its last stop; the latter is 0 if not counted */
    unsigned skipped_wakeups; /* samples in a row that were passed over; see ledger_take_cpu_time */
};

/* The thread's slot. Finishing it writes all the time that is pending. */
struct ledger *ledger_of(struct thread *thread);

/* Leaves out what the thread has done so far. */
void ledger_open(struct thread *thread, uint64_t now_ns);

/* Whether the last poll found the thread in the wait that its history has. */
bool ledger_is_waiting(struct thread *thread);

/* A poll has found that the thread has stayed in its wait since the last one, or has not. */
void ledger_extend_wait(struct thread *thread, uint64_t now_ns);
void ledger_end_wait(struct thread *thread, uint64_t now_ns);

/* The wait that was taken to be over has been found again, as `again`. */
void ledger_resume_wait(struct thread *thread, const struct observation *again);

/* `wait` becomes the thread's, and gets the time that has no stack. */
void ledger_begin_wait(struct thread *thread, const struct schedule *schedule,
                       const struct observation *wait, bool is_over);

/*
 * At a CPU sample, for which pyweft has kept the thread stopped for up to `stopped_ns`.
 */
void ledger_settle_running(struct thread *thread, const struct schedule *schedule,
                           uint64_t stopped_ns, bool leaves_wait, uint64_t now_ns);

/* How long the thread has been kept from a CPU since the last call: an observation's `ready_ns`. */
uint64_t ledger_take_ready_time(struct thread *thread);

/* Gives the time spent ready to the thread's last CPU sample, once that is worth a sample. */
void ledger_write_ready(struct thread *thread, uint64_t now_ns);

/*
 * Whether the thread has run for long enough since its last sample to have another. One that is
 * short of a CPU is found again and again where it was preempted.
 */
bool ledger_has_cpu_time(struct thread *thread, const struct schedule *schedule);

/*
 * After ledger_settle_running: moves the CPU time used since the last call to the thread's account,
 * and returns the nominal weight of this tick. A thread that was woken and has not run yet also
 * counts as running, but it did not spend its CPU time where it slept. So this is 0 for such a
 * sample, unless no better one comes.
 */
uint64_t ledger_take_cpu_time(struct thread *thread, const struct schedule *schedule,
                              bool is_stopped, bool leaves_wait);

enum {
    COARSE_NS = 1024
};

/* A stop takes many microseconds, so the last bits of a time are noise, and costly on disk. */
static inline uint64_t coarse_ns(uint64_t ns)
{
    return ns - ns % COARSE_NS;
}

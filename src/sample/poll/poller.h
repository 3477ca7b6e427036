/* What the back ends share that poll /proc to find the running threads. */
#pragma once

#include "ptrace/tracee.h"
#include "sample/sampler.h"

struct poller {
    struct sampler sampler;
    bool is_tracer;         /* it stops the threads that it samples */
    bool kernel_has_counts; /* in `schedstat`, as far as is known */
    uint64_t next_tick_ns;
    size_t active_threads; /* at the last tick */
    pid_list running;      /* at this one */
    struct forecast stack; /* of the thread that is being sampled; see abi/walk/budget.h */
    bool skips_tick;       /* that stack is deep, and its thread has hardly run */
};

/* The thread's slot. It stays zeroed unless the back end is a tracer. */
struct tracee *tracee_of(struct thread *thread);

/* Adds a thread, which is polled at every tick for a while. */
struct thread *poller_add_thread(struct process *process, pid_t tid, uint64_t now_ns);

/* The same for one that has been seen to run. */
void poller_activate(struct poller *poller, struct thread *thread, uint64_t now_ns);

/* If a tick is due, calls `sample` for each running thread, and records the waits of the others. */
void poller_tick(struct poller *poller, uint64_t now_ns,
                 void (*sample)(struct poller *, struct thread *, uint64_t now_ns));

/* False if the running thread's stack is so deep that it is not to be copied at this tick. */
bool poller_wants_snapshot(struct poller *poller, struct thread *thread,
                           const struct registers *registers);

/*
 * After that: counts the tick, and records the snapshot in the sampler's `outside` if one was
 * wanted. `leaves_wait` says that it is at the end of a system call that may have slept.
 */
void poller_record_running(struct poller *poller, struct thread *thread, bool leaves_wait,
                           uint64_t now_ns);

/* Reads the final counts of a thread that has ended, and is yet to be reaped. */
void poller_settle_ended(struct thread *thread);

/* These are source methods. The last frees the back end, whose first member the poller must be. */
void poller_flush(struct source *source, uint64_t now_ns);
void poller_pause(struct source *source, bool is_paused);
void poller_finish(struct source *source, bool has_run);
void poller_destroy(struct source *source);

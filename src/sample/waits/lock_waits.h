/* Tells the waits for locks from other futexes, and remembers which threads have had one lately. */
#pragma once

#include "sample/tracker.h"
#include "sample/waits/locks.h"

/*
 * The lock that a thread in a futex waits for. Its kind is unknown unless it excludes others: the
 * lock that an event or a queue sleeps on only carries a signal.
 */
struct lock lock_of_wait(struct thread *thread, const struct snapshot *snapshot);

/* Such as "threading.Lock"; "" for an unknown kind. */
const char *lock_kind_name(enum lock_kind kind);

/* The labels of a wait in a futex, which has that stack. */
label_set_id lock_wait_labels(struct thread *thread, const struct snapshot *snapshot,
                              stack_id stack);

/* NULL if no thread of the process is that owner. */
struct thread *lock_owning_thread(struct process *process, struct lock_owner owner);

/* Whether a Python frame is that of Condition.wait, which lets go of the condition's lock. */
bool is_condition_wait(const struct code_table *codes, const struct python_entry *entry);

struct lock_waiter {
    uint64_t
        file_lock_switches; /* the thread's, when the holder of its file lock was last sought */
    pid_t tid;
    uint32_t file_lock_retries; /* in a row, for a holder whose line was not known */
    uint64_t seen_ns;           /* when it was last found waiting for a lock */
    uint64_t looked_ns;         /* for the list's reader */
};

struct lock_waiters {
    VECTOR(struct lock_waiter) list;
    struct map places; /* tid -> 1 + its index in that */
};

struct lock_waiters *lock_waiters_of(struct registry *registry);
void lock_waiters_add(struct thread *thread);

/* The last one takes its place. */
void lock_waiters_remove(struct lock_waiters *waiters, size_t index);

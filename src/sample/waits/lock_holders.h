/* Finds who holds a lock that a thread waits for, and where that one is. It stops nobody. */
#pragma once

#include "sample/outside.h"
#include "sample/waits/locks.h"

/* What is not known is 0. */
struct lock_holder {
    pid_t pid, tid;
    string_id name;
    stack_id stack; /* its Python frames */
};

/* This and the next replace the snapshot of `outside`. */
struct lock_holder find_lock_holder(struct outside *outside, struct thread *waiter,
                                    const struct lock *lock);

struct lock_holder find_file_lock_holder(struct outside *outside, struct thread *waiter,
                                         uint64_t inode);

/* Whether the thread that was copied last is in a `with` on it, and in no code that releases it. */
bool outside_is_inside_with(struct outside *outside, struct thread *thread, uint64_t lock);

/* The Python frames of the snapshot that was copied last, or 0. */
stack_id outside_python_stack(struct outside *outside, struct process *process);

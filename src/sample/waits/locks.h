/* Which lock a thread in a futex waits for, and whom that lock names as its owner. */
#pragma once

#include "process/registry.h"
#include "unwind/snapshot.h"

/* For a thread in a call of futex with these first arguments. 0 unless that call waits. */
uint64_t lock_awaited(struct memory memory, const struct snapshot *snapshot, uint64_t futex,
                      uint64_t operation);

enum lock_kind {
    LOCK_UNKNOWN,
    LOCK_PLAIN,     /* threading.Lock, which has no owner */
    LOCK_RECURSIVE, /* threading.RLock */
    LOCK_MUTEX,     /* pthread_mutex_t; it may be anything else until its owner is found to exist */
    LOCK_SHARED,    /* multiprocessing.Lock, or its RLock */
};

struct lock {
    enum lock_kind kind;
    uint64_t address;       /* from lock_awaited */
    uint64_t object;        /* Python's, or 0 */
    uint64_t pthread_field; /* where it may keep its owner's pthread_t, or 0 */
};

/* `snapshot` is the waiter's. */
struct lock lock_identify(const struct process *process, struct memory memory,
                          const struct snapshot *snapshot, uint64_t address);

/* At most one is set. Only a match with one of the process's threads makes it an owner. */
struct lock_owner {
    pid_t inner_id; /* in the process's own PID namespace */
    uint64_t thread_pointer;
};

struct lock_owner lock_read_owner(struct memory memory, const struct lock *lock);

static inline bool lock_owner_is(struct lock_owner owner, pid_t inner_id, uint64_t thread_pointer)
{
    return owner.inner_id ? owner.inner_id == inner_id
                          : owner.thread_pointer && owner.thread_pointer == thread_pointer;
}

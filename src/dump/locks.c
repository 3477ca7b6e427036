#include "dump/locks.h"

#include "base/cleanup.h"
#include "sample/waits/lock_holders.h"
#include "sample/waits/lock_waits.h"

enum {
    PLAIN_LOCK_LIMIT = 64 /* each is sought in every thread, while the running ones wait */
};

/* A threading.Lock that is waited for. It names no owner. */
struct plain_lock {
    uint64_t address, object;
    pid_t holder;
    size_t holders;
};

typedef VECTOR(struct plain_lock) plain_locks;

static struct plain_lock *find_plain_lock(const plain_locks *locks, uint64_t address)
{
    vector_for_each(lock, locks) {
        if (lock->address == address)
            return lock;
    }
    return NULL;
}

/* This leaves out the locks that only carry a signal, such as those of an idle pool. */
static void list_plain_locks(const struct process *process, const struct dump_process *copy,
                             plain_locks *locks)
{
    vector_for_each(waiter, &copy->threads) {
        if (!waiter->lock || waiter->lock_owner || find_plain_lock(locks, waiter->lock))
            continue;
        struct lock lock =
            lock_of_wait(registry_thread(process->registry, waiter->tid), &waiter->snapshot);
        if (lock.kind == LOCK_PLAIN && locks->size < PLAIN_LOCK_LIMIT)
            vector_push(locks, (struct plain_lock){waiter->lock, .object = lock.object});
    }
}

static void find_plain_owners(struct outside *outside, const struct process *process,
                              struct dump_process *copy)
{
    auto_vector plain_locks locks = {0};
    list_plain_locks(process, copy, &locks);
    if (!locks.size)
        return;
    vector_for_each(copied, &copy->threads) {
        struct thread *thread = registry_thread(process->registry, copied->tid);
        if (copied->was_moving)
            continue;
        outside_prepare(outside, thread, 0);
        outside_copy(outside, thread, &copied->snapshot.registers);
        vector_for_each(lock, &locks) {
            if (!outside_is_inside_with(outside, thread, lock->object))
                continue;
            lock->holder = copied->tid;
            lock->holders++;
        }
    }
    vector_for_each(waiter, &copy->threads) {
        const struct plain_lock *lock = find_plain_lock(&locks, waiter->lock);
        if (lock && lock->holders == 1)
            waiter->lock_owner = lock->holder;
    }
}

void find_lock_owners(struct outside *outside, const struct process *process,
                      struct dump_process *copy)
{
    struct memory memory = process_memory(process);
    vector_for_each(waiter, &copy->threads) {
        if (!waiter->lock)
            continue;
        struct lock lock = lock_identify(process, memory, &waiter->snapshot, waiter->lock);
        struct lock_owner owner = lock_read_owner(memory, &lock);
        vector_for_each(thread, &copy->threads) {
            if (lock_owner_is(owner, thread->inner_id, thread->snapshot.registers.thread_pointer))
                waiter->lock_owner = thread->tid;
        }
    }
    find_plain_owners(outside, process, copy);
}

struct dump_thread *dump_find_thread(const struct dump_process *process, pid_t tid)
{
    for (size_t i = 0; tid && i < process->threads.size; i++) {
        if (process->threads.data[i].tid == tid)
            return &process->threads.data[i];
    }
    return NULL;
}

static struct dump_thread *blocker_of(const struct dump_process *process,
                                      const struct dump_thread *thread)
{
    return thread->has_timeout ? NULL : dump_find_thread(process, thread->lock_owner);
}

void find_deadlocks(struct dump_process *process)
{
    cleanup(map_deinit) struct map reached_from = {0};
    vector_for_each(start, &process->threads) {
        struct dump_thread *thread = start;
        for (; thread && !map_get(&reached_from, (uintptr_t)thread);
             thread = blocker_of(process, thread))
            map_put_pointer(&reached_from, (uintptr_t)thread, start);
        if (!thread || map_get_pointer(&reached_from, (uintptr_t)thread) != start)
            continue;
        process->deadlocks++;
        for (; thread && !thread->deadlock; thread = blocker_of(process, thread))
            thread->deadlock = process->deadlocks;
    }
}

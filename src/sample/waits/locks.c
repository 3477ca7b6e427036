#include "sample/waits/locks.h"

#include <linux/futex.h>
#include <semaphore.h>

#include "cpython/object.h"
#include "target/system_call.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    MUTEX_CONTENDED = 2, /* the first word of glibc's pthread_mutex_t, while a thread waits */
    SEARCH_WORDS = 128,  /* of a stack: the frames from the system call to the lock's method */
    LOWEST_OBJECT = 1 << 16,
    /* From a SemLock's handle, past its last owner and its count. */
    SEMAPHORE_LIMIT_OFFSET = 2 * WORD_SIZE + sizeof(int),
};

/*
 * From 3.13 a thread that waits for a PyMutex sleeps on a semaphore of its own, in a structure on
 * its stack: the mutex's address, the semaphore, and a node of a circular list. See `struct
 * wait_entry` in CPython's Python/parking_lot.c.
 *
 * Others may have joined that list since the snapshot, and the thread may have left it. But a new
 * node's next is the list's head, which stays part of it.
 */
static uint64_t parked_address(struct memory memory, const struct snapshot *snapshot,
                               uint64_t semaphore)
{
    uint64_t next, address;
    bool is_parked = snapshot_read(snapshot, semaphore + sizeof(sem_t), &next) && next &&
                     memory_follow(memory, memory_follow(memory, next, WORD_SIZE), 0) == next &&
                     snapshot_read(snapshot, semaphore - WORD_SIZE, &address);
    return is_parked ? address : 0;
}

uint64_t lock_awaited(struct memory memory, const struct snapshot *snapshot, uint64_t futex,
                      uint64_t operation)
{
    int command = (int)operation & FUTEX_CMD_MASK;
    if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI)
        return 0;
    return parked_address(memory, snapshot, futex) ?: futex;
}

static uint64_t header_size(const struct objects *objects)
{
    return objects->layout->type + WORD_SIZE;
}

static enum lock_kind kind_of_object(const struct objects *objects, uint64_t object)
{
    struct object_type type;
    object_type_of(objects, object, &type);
    if (strcmp(type.name, "_thread.lock") == 0)
        return LOCK_PLAIN;
    if (strcmp(type.name, "_thread.RLock") == 0)
        return LOCK_RECURSIVE;
    uint32_t limit = (uint32_t)header_size(objects) + SEMAPHORE_LIMIT_OFFSET;
    return strcmp(type.name, "_multiprocessing.SemLock") == 0 &&
                   object_int_field(objects, object, limit) == 1
               ? LOCK_SHARED
               : LOCK_UNKNOWN;
}

/*
 * A lock that is no PyMutex starts with a pointer to a semaphore. Nothing leads from that back to
 * the object, but the C frames of the waiter have saved its address. A word counts only if it
 * points at a lock that has this very semaphore.
 */
static void find_object(const struct objects *objects, const struct snapshot *snapshot,
                        struct lock *lock)
{
    uint64_t top = snapshot->registers.value[REGISTER_SP], object;
    for (uint64_t i = 0; i < SEARCH_WORDS && snapshot_read(snapshot, top + i * WORD_SIZE, &object);
         i++) {
        if (object < LOWEST_OBJECT || object % WORD_SIZE || snapshot_stack_at(snapshot, object) ||
            object_field(objects, object, (int64_t)header_size(objects)) != lock->address)
            continue;
        lock->kind = kind_of_object(objects, object);
        if (lock->kind) {
            lock->object = object;
            return;
        }
    }
}

/* An RLock's owner is its second field, and so is that of any recursive mutex of CPython's. */
struct lock lock_identify(const struct process *process, struct memory memory,
                          const struct snapshot *snapshot, uint64_t address)
{
    struct lock lock = {.address = address};
    bool is_parked = address != snapshot->registers.value[arch_syscall_arguments[0]];
    if (is_parked) {
        lock.pthread_field = address + WORD_SIZE;
    } else if (memory_read_integer(memory, address, sizeof(int)) == MUTEX_CONTENDED) {
        lock.kind = LOCK_MUTEX;
        return lock;
    }
    if (!process->interpreter.process.runtime)
        return lock;
    struct objects objects = objects_of(&process->interpreter, memory);
    if (is_parked && (lock.kind = kind_of_object(&objects, address - header_size(&objects))))
        lock.object = address - header_size(&objects);
    else
        find_object(&objects, snapshot, &lock);
    if (lock.kind)
        lock.pthread_field =
            lock.kind == LOCK_RECURSIVE ? lock.object + header_size(&objects) + WORD_SIZE : 0;
    return lock;
}

struct lock_owner lock_read_owner(struct memory memory, const struct lock *lock)
{
    if (lock->kind != LOCK_MUTEX)
        return (struct lock_owner){.thread_pointer = memory_follow(memory, lock->pthread_field, 0)};
    return (struct lock_owner){.inner_id = (pid_t)memory_read_integer(
                                   memory, lock->address + 2 * sizeof(int), sizeof(pid_t))};
}

#include "sample/waits/lock_waits.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/waits/names.h"
#include "target/system_call.h"

enum {
    KIND_BITS = 3,
    STACK_LIMIT = 1 << 16,
};

static bool part_has(const struct code_table *codes, const struct python_entry *entry,
                     enum python_code_part part, const char *text)
{
    struct str whole = code_table_part(codes, entry->value, part);
    return whole.size && memmem(whole.data, whole.size, text, strlen(text));
}

/* That also covers Event.wait, and the wait of Thread.join. */
bool is_condition_wait(const struct code_table *codes, const struct python_entry *entry)
{
    return part_has(codes, entry, CODE_NAME, "wait") &&
           part_has(codes, entry, CODE_FILE, "/threading.py");
}

/* Idle workers of these sleep on a lock, until they are woken or it is their turn to read a queue.
 */
static bool carries_signal(const struct code_table *codes, const struct snapshot *snapshot)
{
    static const char *const files[] = {"/gevent/",
                                        "/eventlet/",
                                        "/trio/_core/_thread_cache.py",
                                        "/multiprocessing/queues.py",
                                        "/backend/queues.py",
                                        "/billiard/"};
    size_t seen = 0;
    for (size_t i = 0; i < snapshot->python_count && seen < 2; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        if (entry->kind != PYTHON_FRAME)
            continue;
        bool joins = part_has(codes, entry, CODE_NAME, "_shutdown") &&
                     part_has(codes, entry, CODE_FILE, "/threading.py");
        if (!seen && (joins || is_condition_wait(codes, entry)))
            return true;
        for (size_t j = 0; j < ARRAY_SIZE(files); j++) {
            if (part_has(codes, entry, CODE_FILE, files[j]))
                return true;
        }
        /* Only these wrap their lock in a function. */
        seen += part_has(codes, entry, CODE_FILE, "/synchronize.py") ? 1 : 2;
    }
    return !seen;
}

static pid_t inner_id_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(pid_t), .is_permanent = true};
    pid_t *id = thread_slot(thread, &type);
    struct process_status status;
    if (!*id && procfs_status(thread->tid, &status))
        *id = status.inner_id;
    return *id;
}

struct thread *lock_owning_thread(struct process *process, struct lock_owner owner)
{
    if (owner.inner_id <= 0 && !owner.thread_pointer)
        return NULL;
    map_for_each(entry, &process->threads) {
        struct thread *thread = entry->pointer;
        if (lock_owner_is(owner, owner.inner_id ? inner_id_of(thread) : 0, thread->thread_pointer))
            return thread;
    }
    return NULL;
}

/* Any futex may look like a mutex, but only a mutex names a thread. That may be too new to be
 * known. */
static bool has_owner(struct process *process, struct lock_owner owner)
{
    if (lock_owning_thread(process, owner))
        return true;
    auto_close int fd = procfs_open_thread_file(process->pid, owner.inner_id, "stat");
    return fd >= 0;
}

struct lock lock_of_wait(struct thread *thread, const struct snapshot *snapshot)
{
    struct process *process = thread->process;
    struct memory memory = process_memory(process); /* the thread may have ended since */
    const uint64_t *values = snapshot->registers.value;
    uint64_t address = lock_awaited(memory, snapshot, values[arch_syscall_arguments[0]],
                                    values[arch_syscall_arguments[1]]);
    struct lock lock =
        address ? lock_identify(process, memory, snapshot, address) : (struct lock){0};
    if (lock.kind == LOCK_MUTEX
            ? !has_owner(process, lock_read_owner(memory, &lock))
            : lock.kind && lock.kind != LOCK_RECURSIVE && carries_signal(&process->codes, snapshot))
        lock.kind = LOCK_UNKNOWN;
    return lock;
}

const char *lock_kind_name(enum lock_kind kind)
{
    static const char *const names[] = {
        [LOCK_UNKNOWN] = "",
        [LOCK_PLAIN] = "threading.Lock",
        [LOCK_RECURSIVE] = "threading.RLock",
        [LOCK_MUTEX] = "pthread mutex",
        [LOCK_SHARED] = "multiprocessing.Lock",
    };
    return names[kind];
}

static void deinit_stacks(void *state)
{
    map_deinit(state);
}

/*
 * A stack always waits for one kind of thing. But a wait may be over when it is examined, so one
 * that has shown no lock is tried again, ever more rarely.
 */
label_set_id lock_wait_labels(struct thread *thread, const struct snapshot *snapshot,
                              stack_id stack)
{
    static const struct slot_type type = {sizeof(struct map), .deinit = deinit_stacks};
    struct map *stacks = registry_slot(thread->process->registry, &type); /* -> waits and kind */
    uint64_t known = map_get(stacks, stack), waits = (known >> KIND_BITS) + 1;
    enum lock_kind kind = known % (1 << KIND_BITS);
    if (!kind && (waits & (waits - 1)) == 0)
        kind = lock_of_wait(thread, snapshot).kind;
    if (stacks->size >= STACK_LIMIT)
        map_deinit(stacks);
    map_put(stacks, stack, waits << KIND_BITS | kind);
    if (kind)
        lock_waiters_add(thread);
    return wait_labels(thread_tracker(thread), lock_kind_name(kind));
}

static void deinit_waiters(void *state)
{
    struct lock_waiters *waiters = state;
    vector_deinit(&waiters->list);
    map_deinit(&waiters->places);
}

struct lock_waiters *lock_waiters_of(struct registry *registry)
{
    static const struct slot_type type = {sizeof(struct lock_waiters), .deinit = deinit_waiters,
                                          .has_no_ids = true};
    return registry_slot(registry, &type);
}

void lock_waiters_add(struct thread *thread)
{
    struct lock_waiters *waiters = lock_waiters_of(thread->process->registry);
    uint64_t place = map_get(&waiters->places, (uint64_t)thread->tid);
    if (!place) {
        vector_push(&waiters->list, (struct lock_waiter){.tid = thread->tid});
        map_put(&waiters->places, (uint64_t)thread->tid, place = waiters->list.size);
    }
    waiters->list.data[place - 1].seen_ns = clock_now();
}

void lock_waiters_remove(struct lock_waiters *waiters, size_t index)
{
    pid_t tid = waiters->list.data[index].tid;
    waiters->list.data[index] = waiters->list.data[--waiters->list.size];
    map_put(&waiters->places, (uint64_t)waiters->list.data[index].tid, index + 1);
    map_remove(&waiters->places, (uint64_t)tid);
}

#include "sample/waits/lock_holders.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/dict.h"
#include "cpython/with_blocks.h"
#include "sample/waits/blocked_thread.h"
#include "sample/waits/lock_waits.h"
#include "target/proc/file_locks.h"

enum {
    THREAD_SEARCH_LIMIT = 1024,
    THREAD_READS = 1 << 14,
};

static void walk(struct outside *outside, struct thread *thread)
{
    struct registers registers = {.thread_pointer = outside_thread_pointer(thread)};
    outside_prepare(outside, thread, clock_now());
    outside_copy(outside, thread, &registers);
}

/* The frames of the last walk, root first. None if it met anything amiss. */
static void list_frames(const struct outside *outside, const struct process *process,
                        python_entries *frames)
{
    frames->size = 0;
    for (size_t i = outside->snapshot.python_count; i-- > 0;) {
        const struct python_entry *entry = &outside->snapshot.python[i];
        if (entry->kind == PYTHON_BROKEN || entry->kind == PYTHON_CUT ||
            (entry->kind == PYTHON_FRAME && !code_table_has(&process->codes, entry->value))) {
            frames->size = 0;
            return;
        }
        if (entry->kind == PYTHON_FRAME && entry->position >= 0)
            vector_push(frames, *entry);
    }
}

static stack_id add_stack(struct process *process, const python_entries *frames)
{
    struct capture_writer *writer = process->registry->writer;
    auto_vector VECTOR(frame_id) ids = {0};
    vector_for_each(entry, frames)
        vector_push(&ids, code_table_frame(&process->codes, writer, entry));
    return ids.size ? capture_add_stack(writer, ids.data, ids.size) : 0;
}

stack_id outside_python_stack(struct outside *outside, struct process *process)
{
    auto_vector python_entries frames = {0};
    list_frames(outside, process, &frames);
    return add_stack(process, &frames);
}

/*
 * The thread may be running, so it is walked once more. What the two walks share from the root was
 * there throughout, with the line that the first found in its innermost frame.
 */
static stack_id confirm_stack(struct outside *outside, struct thread *thread)
{
    auto_vector python_entries first = {0};
    auto_vector python_entries second = {0};
    list_frames(outside, thread->process, &first);
    outside_keep_footprint(outside, thread);
    walk(outside, thread);
    list_frames(outside, thread->process, &second);
    size_t shared = 0;
    while (shared < MIN(first.size, second.size) &&
           first.data[shared].value == second.data[shared].value) {
        shared++;
        if (first.data[shared - 1].position != second.data[shared - 1].position)
            break;
    }
    first.size = shared;
    return add_stack(thread->process, &first);
}

static struct lock_holder describe(struct thread *thread, stack_id stack)
{
    thread_identify(thread, NULL, clock_now());
    return (struct lock_holder){
        thread->process->pid, thread->tid,
        capture_add_string(thread->process->registry->writer, str_from(thread->name)), stack};
}

/* Event.wait and Queue.get have locks of their own, but a Condition may have been given this one.
 */
static bool waits_with_lock(const struct objects *objects, uint64_t frame, uint64_t lock)
{
    uint64_t self =
        object_of_reference(objects, object_field(objects, frame, objects->layout->frame_locals));
    return object_attribute(objects, self, "_lock") == lock;
}

bool outside_is_inside_with(struct outside *outside, struct thread *thread, uint64_t lock)
{
    struct objects objects = objects_of(&thread->process->interpreter, thread_memory(thread));
    uint64_t reads = THREAD_READS;
    objects.memory.cache = &outside->memory;
    objects.memory.allowance = &reads;
    const uint64_t *frames = walker_frame_addresses(outside->tracker->walker);
    auto_vector VECTOR(bool) are_waits = {0};
    vector_for_each(entry, &outside->entries) {
        if (entry->kind != PYTHON_FRAME)
            continue;
        vector_push(&are_waits, is_condition_wait(&thread->process->codes, entry));
        if (!frame_is_inside_with(&objects, frames[are_waits.size - 1], entry->position, lock))
            continue;
        for (size_t i = 0; i < are_waits.size; i++) {
            if (are_waits.data[i] ? waits_with_lock(&objects, frames[i], lock)
                                  : frame_uses_name(&objects, frames[i], "release"))
                return false;
        }
        return reads > 0;
    }
    return false;
}

/* A plain lock has no owner. But a thread is in the body of a `with` on it only after taking it. */
static struct lock_holder find_thread_inside(struct outside *outside, struct process *process,
                                             uint64_t lock)
{
    struct lock_holder found = {0};
    if (process->threads.size > THREAD_SEARCH_LIMIT)
        return found;
    map_for_each(entry, &process->threads) {
        struct thread *thread = entry->pointer;
        walk(outside, thread);
        if (!outside_is_inside_with(outside, thread, lock)) {
            outside_keep_footprint(outside, thread);
            continue;
        }
        stack_id stack = confirm_stack(outside, thread);
        if (!outside_is_inside_with(outside, thread, lock))
            continue;
        if (found.pid) { /* it has changed hands meanwhile, or else one of them has let go of it */
            struct thread *earlier = registry_thread(process->registry, found.tid);
            walk(outside, earlier);
            if (outside_is_inside_with(outside, earlier, lock))
                return (struct lock_holder){0};
        }
        found = describe(thread, stack);
    }
    return found;
}

struct lock_holder find_lock_holder(struct outside *outside, struct thread *waiter,
                                    const struct lock *lock)
{
    struct process *process = waiter->process;
    if (lock->kind == LOCK_PLAIN)
        return find_thread_inside(outside, process, lock->object);
    struct memory memory = thread_memory(waiter);
    map_for_each(entry, &process->threads)
        outside_thread_pointer(entry->pointer);
    struct thread *thread = lock_owning_thread(process, lock_read_owner(memory, lock));
    if (!thread)
        return (struct lock_holder){0};
    walk(outside, thread);
    bool has_kept_it = lock_owning_thread(process, lock_read_owner(memory, lock)) == thread;
    stack_id stack = confirm_stack(outside, thread);
    return has_kept_it && lock_owning_thread(process, lock_read_owner(memory, lock)) == thread
               ? describe(thread, stack)
               : (struct lock_holder){0};
}

/* The kernel's list is read once for each wait and holder. The pid is 0 if it names none. */
static struct file_lock blocking_file_lock(struct thread *waiter, uint64_t inode)
{
    struct last_look {
        struct schedule schedule;
        struct file_lock lock;
    };
    static const struct slot_type type = {sizeof(struct last_look), .has_no_ids = true};
    struct last_look *last = thread_slot(waiter, &type);
    if (last->lock.pid && thread_has_not_run(waiter, &last->schedule) &&
        file_lock_is_held(&last->lock))
        return last->lock;
    thread_read_schedule(waiter, &last->schedule);
    if (!file_lock_in_the_way(waiter->process->pid, inode, &last->lock))
        last->lock.pid = 0;
    return last->lock;
}

struct lock_holder find_file_lock_holder(struct outside *outside, struct thread *waiter,
                                         uint64_t inode)
{
    struct file_lock lock = blocking_file_lock(waiter, inode);
    if (!lock.pid)
        return (struct lock_holder){0};
    /* The kernel knows only the process, so the line is known if that has just one thread. */
    struct process *process = registry_process(waiter->process->registry, lock.pid);
    struct thread *thread =
        process && process->has_program && process->threads.size == 1 && lock.fd >= 0
            ? map_next(&process->threads, NULL)->pointer
            : NULL;
    if (thread) {
        walk(outside, thread);
        stack_id stack = confirm_stack(outside, thread);
        return file_lock_is_held(&lock) ? describe(thread, stack) : (struct lock_holder){0};
    }
    char name[THREAD_NAME_SIZE] = "";
    procfs_thread_name(lock.pid, lock.pid, name);
    cleanup(pid_list_deinit) pid_list threads = {0};
    bool is_alone = procfs_threads(lock.pid, &threads) && threads.size == 1;
    return (struct lock_holder){lock.pid, is_alone ? lock.pid : 0,
                                .name =
                                    capture_add_string(outside->tracker->writer, str_from(name))};
}

#include "sample/waits/replaced.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/layout.h"
#include "cpython/object.h"
#include "sample/waits/names.h"
#include "target/proc/last_run.h"
#include "target/proc/procfs.h"

enum {
    WORD_SIZE = sizeof(uint64_t),
    SEARCH_WORDS = 256, /* of a stack: the frames from the system call to a TLS socket's method */
    LOWEST_OBJECT = 1 << 16,
    BASE_LIMIT = 8,
    CLOSED = -1,
    KERNEL_TICK_LIMIT_NS = 10 * NS_PER_MS, /* the times of files are only that exact */
};

/* By the kernel function that it sleeps in, which is "0" where the kernel has no symbols. */
static bool sleeps_on_pipe(const struct thread *thread)
{
    char function[64] = "";
    auto_close int fd = procfs_open_thread_file(thread->process->pid, thread->tid, "wchan");
    return fd >= 0 && read(fd, function, sizeof function - 1) > 0 &&
           (strstr(function, "pipe_read") || strstr(function, "pipe_write"));
}

static bool is_live_owner(const struct objects *objects, uint64_t object)
{
    struct object_type type;
    bool is_freed = !objects->python->free_threaded && !object_field(objects, object, 0);
    bool has_type = !is_freed && object_type_of(objects, object, &type);
    for (int i = 0; has_type && i < BASE_LIMIT; i++) {
        if (strcmp(type.name, "_socket.socket") == 0 || strcmp(type.name, "_io.FileIO") == 0)
            return true;
        uint64_t base =
            object_field(objects, type.address, python_heap_layout(objects->python)->type_base);
        has_type = object_read_type(objects, base, &type);
    }
    return false;
}

/*
 * The C frames of a socket's or a file's method have saved the object's address, and its first
 * field is the descriptor. A closed one may be left over from an earlier call, so an open one has
 * the last word.
 */
static bool is_in_closed_object(const struct thread *thread, const struct snapshot *snapshot,
                                int fd)
{
    struct objects objects = objects_of(&thread->process->interpreter, memory_of(thread->tid));
    uint64_t top = snapshot->registers.value[REGISTER_SP], object;
    bool has_closed = false;
    for (uint64_t i = 0; i < SEARCH_WORDS && snapshot_read(snapshot, top + i * WORD_SIZE, &object);
         i++) {
        if (object < LOWEST_OBJECT || object % (2 * WORD_SIZE) ||
            snapshot_stack_at(snapshot, object))
            continue;
        int own_fd = (int)object_int_field(&objects, object, objects.layout->type + WORD_SIZE);
        if ((own_fd != fd && own_fd != CLOSED) || !is_live_owner(&objects, object))
            continue;
        if (own_fd == fd)
            return false;
        has_closed = true;
    }
    return has_closed;
}

/* Such a wait may have begun long ago, and a thread that has ended since may have closed its file.
 */
static bool is_first_wait(struct thread *thread, const struct schedule *schedule)
{
    static const struct slot_type type = {sizeof(uint64_t), .is_permanent = true};
    uint64_t *first_switches = thread_slot(thread, &type);
    *first_switches = *first_switches ?: schedule->switches;
    return *first_switches == schedule->switches;
}

static bool is_younger_than_wait(struct thread *thread, const struct blocked_call *call,
                                 const struct descriptors *now)
{
    uint64_t since_ns =
        descriptors_known_since_ns(sockets_of(thread->process), thread->tid, call, now);
    return since_ns && since_ns > thread_last_ran_ns(thread->tid) + KERNEL_TICK_LIMIT_NS;
}

bool descriptor_is_replaced(struct thread *thread, const struct schedule *schedule,
                            const struct blocked_call *call, const struct snapshot *snapshot,
                            const struct descriptors *now)
{
    bool is_first = is_first_wait(thread, schedule);
    if (!is_first && thread->process->known_threads.size == 1)
        return false;
    if (is_first && is_younger_than_wait(thread, call, now))
        return true;
    if (now->count != 1 || now->use == USES_LOCK)
        return false;
    if (now->use == USES_FIRST && !S_ISFIFO(now->list[0].mode) && sleeps_on_pipe(thread))
        return true;
    return thread->process->interpreter.process.runtime &&
           is_in_closed_object(thread, snapshot, blocked_call_first_fd(thread->tid, call));
}

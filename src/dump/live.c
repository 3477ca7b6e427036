/*
 * Running threads are stopped until all have been read, so the holder of the GIL stays the same.
 * Blocked threads are read from outside, and not woken.
 */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "dump/copy.h"
#include "dump/suspended.h"
#include "ptrace/stop.h"
#include "ptrace/tracer_thread.h"
#include "record/backend.h"
#include "target/proc/blocked_call.h"

enum {
    OUTSIDE_ATTEMPTS = 4,
    STOP_PATIENCE_NS = 1000 * NS_PER_MS,
};

struct reading {
    struct dump *dump;
    struct process *process;
    struct dump_process copy;
    struct stopped_process stopped;
    int stop_errnum; /* why a thread that was running could not be stopped */
};

static enum thread_activity read_call(const struct thread *thread, struct blocked_call *call)
{
    auto_close int fd = blocked_call_open(thread->process->pid, thread->tid);
    return blocked_call_read(fd, call);
}

static struct schedule read_schedule(const struct thread *thread)
{
    struct schedule schedule;
    auto_close int fd = procfs_open_thread_file(thread->process->pid, thread->tid, "schedstat");
    schedule_read(fd, &schedule);
    return schedule;
}

/* False if it is not blocked, or has moved meanwhile. */
static bool copy_blocked(struct reading *reading, struct thread *thread, struct dump_thread *copy)
{
    struct blocked_call before, after;
    struct schedule schedule = read_schedule(thread);
    if (read_call(thread, &before) != ACTIVITY_BLOCKED)
        return false;
    struct system_call call = {.number = before.number};
    for (int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        call.arguments[i] = before.registers.value[arch_syscall_arguments[i]];
    struct registers registers = before.registers;
    registers.thread_pointer = outside_thread_pointer(thread);
    dump_copy_thread(reading->dump, thread, &registers, &call, copy);
    if (copy->sample.state == STATE_CPU) /* outside any call, as in a page fault */
        copy->sample.state = STATE_BLOCKED;

    copy->switches = schedule.switches;
    if (read_call(thread, &after) == ACTIVITY_BLOCKED &&
        memcmp(&before.registers, &after.registers, sizeof after.registers) == 0 &&
        read_schedule(thread).switches == schedule.switches)
        return true;
    dump_thread_deinit(copy);
    return false;
}

static const struct tracee *stop(struct reading *reading, const struct thread *thread)
{
    if (reading->dump->options->nonblocking)
        return NULL;
    const struct tracee *tracee = stop_thread(&reading->stopped, thread->tid);
    reading->stop_errnum = tracee ? reading->stop_errnum : errno;
    return tracee;
}

static bool copy_stopped(struct reading *reading, struct thread *thread, struct dump_thread *copy)
{
    const struct tracee *tracee = stop(reading, thread);
    if (!tracee)
        return false;
    struct system_call call = interrupted_call(&tracee->stopped);
    dump_copy_thread(reading->dump, thread, &tracee->stopped.registers, &call, copy);
    copy->is_stopped = tracee->is_group_stopped;
    return true;
}

/* Only a stop shows where such a thread is. */
static bool is_hidden_and_stoppable(pid_t tid)
{
    struct sleeper sleeper;
    return sleeper_read(tid, &sleeper) && sleeper.is_hidden &&
           sleeper_may_be_stopped(&sleeper, false);
}

static void copy_thread(struct reading *reading, struct thread *thread)
{
    struct dump_thread copy = {0};
    struct process_status status;
    if (!procfs_status(thread->tid, &status) || status.state == 'Z' || status.state == 'X')
        return;
    /* One that a signal has stopped comes to no harm under ptrace, which gives all registers. */
    bool is_ours = status.tracer == gettid();
    bool is_copied = (is_ours || status.state == 'T' || is_hidden_and_stoppable(thread->tid)) &&
                     copy_stopped(reading, thread, &copy);
    for (int i = 0; !is_copied && i < OUTSIDE_ATTEMPTS; i++)
        is_copied = copy_blocked(reading, thread, &copy);
    if (!is_copied && !is_ours)
        sleeper_await_run(thread->tid);
    if (!is_copied && (is_ours || !copy_stopped(reading, thread, &copy))) {
        struct registers unknown = {.thread_pointer = outside_thread_pointer(thread)};
        dump_copy_thread(reading->dump, thread, &unknown, &(struct system_call){.number = -1},
                         &copy);
    }
    copy.inner_id = status.inner_id;
    copy.is_stopped |= status.state == 'T' || (status.state == 't' && !is_ours);
    /* If it has ended meanwhile, the copy may have holes. */
    if (procfs_thread_name(thread->process->pid, thread->tid, copy.system_name) &&
        procfs_main_stack_top(thread->tid))
        vector_push(&reading->copy.threads, copy);
    else
        dump_thread_deinit(&copy);
}

/* A waiter that has been woken since it was read may hold the lock by now, or want another. */
static void forget_stale_owners(struct reading *reading)
{
    vector_for_each(copy, &reading->copy.threads) {
        const struct thread *thread = registry_thread(&reading->dump->registry, copy->tid);
        struct blocked_call call;
        if (copy->lock_owner && copy->switches &&
            (read_call(thread, &call) != ACTIVITY_BLOCKED ||
             read_schedule(thread).switches != copy->switches))
            copy->lock_owner = 0;
    }
}

static void *copy_threads(void *argument)
{
    struct reading *reading = argument;
    struct tracker *tracker = reading->dump->tracker;
    struct process *process = reading->process;
    cleanup(pid_list_deinit) pid_list ids = {0};
    procfs_threads(process->pid, &ids);
    vector_for_each(id, &ids) {
        struct thread *thread = thread_add(process, *id, 0);
        struct process_status status;
        if (procfs_status(*id, &status) && status.state == 'Z') /* nothing is read through it */
            thread_remove(thread, 0);
    }
    process_read(process);
    tracker_update_python(tracker, process, 0);

    map_for_each(entry, &process->threads) {
        struct blocked_call call;
        const struct thread *thread = entry->pointer;
        if (read_call(thread, &call) != ACTIVITY_RUNNING)
            continue;
        sleeper_await_run(thread->tid);
        if (read_call(thread, &call) == ACTIVITY_RUNNING)
            stop(reading, thread);
    }
    map_for_each(entry, &process->threads)
        copy_thread(reading, entry->pointer);
    dump_relate_threads(reading->dump, process, &reading->copy);
    forget_stale_owners(reading);
    stop_release(&reading->stopped);
    return NULL;
}

static bool has_exited(pid_t pid)
{
    cleanup(pid_list_deinit) pid_list ids = {0};
    procfs_threads(pid, &ids);
    vector_for_each(id, &ids) {
        if (procfs_main_stack_top(*id))
            return false;
    }
    return true;
}

static void explain_gaps(const struct reading *reading, const struct process_status *status)
{
    bool has_moving = false;
    vector_for_each(thread, &reading->copy.threads)
        has_moving |= thread->was_moving;
    if (has_exited(status->pid)) {
        reading->dump->is_incomplete = true;
        log_warning(
            "process %d exited or called exec during the dump; %zu of its %zu threads were read",
            status->pid, reading->copy.threads.size, reading->process->threads.size);
    } else if (has_moving && status->tracer) {
        log_warning("process %d is traced by process %d, so its running threads cannot be stopped; "
                    "detach that tracer to see their native frames",
                    status->pid, status->tracer);
    } else if (has_moving && reading->stop_errnum) {
        log_warning("cannot stop a thread of process %d, so it has no native frames: %s",
                    status->pid, strerror(reading->stop_errnum));
    }
}

static struct error *dump_process(struct dump *dump, pid_t id)
{
    struct process_status status;
    TRY(procfs_check_target(id, &status));
    struct reading reading = {
        .dump = dump,
        .process = process_add(&dump->registry, status.pid, status.parent, 1),
        .copy = {status.pid, .uid = status.uid, .gid = status.gid, .is_live = true,
                 .copied_ns = clock_now()},
        .stopped = {.pid = status.pid, .patience_ns = STOP_PATIENCE_NS},
    };
    TRY(run_as_tracer(copy_threads, &reading));
    if (!reading.copy.threads.size) {
        return error_cure(
            error_errno(ESRCH, "process %d exited or called exec before any thread was read", id),
            "use 'pyweft record' on a program that is so brief");
    }
    explain_gaps(&reading, &status);
    dump_decode_threads(dump, reading.process, &reading.copy);
    dump_read_suspended(dump, reading.process, &reading.copy);
    vector_push(&dump->processes, reading.copy);
    return NULL;
}

static void list_children(struct dump_process *process)
{
    cleanup(pid_list_deinit) pid_list children = {0};
    procfs_children(process->pid, &children);
    vector_for_each(child, &children) {
        if (*child != getpid() && !has_exited(*child))
            vector_push(&process->children, *child);
    }
}

struct error *dump_live(struct dump *dump, pid_t pid)
{
    TRY(procfs_check());
    TRY(backend_check_reads());
    TRY(dump_process(dump, pid));
    if (!dump->options->follow_children)
        list_children(dump->processes.data);
    for (size_t next = 0; dump->options->follow_children && next < dump->processes.size; next++) {
        cleanup(pid_list_deinit) pid_list children = {0};
        procfs_children(dump->processes.data[next].pid, &children);
        vector_for_each(child, &children) {
            struct error *error = *child == getpid() ? NULL : dump_process(dump, *child);
            if (error && !has_exited(*child)) {
                log_warning("a child is left out: %s", error->message);
                dump->is_incomplete = true;
            }
            error_destroy(error);
        }
    }
    return NULL;
}

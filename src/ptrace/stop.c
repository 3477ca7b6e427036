#include "ptrace/stop.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "ptrace/wait.h"
#include "target/proc/procfs.h"

enum {
    DEEP_SLEEP_PATIENCE_NS = 1000 * NS_PER_MS,
    DEEP_SLEEP_POLL_US = 500,
    TRANSFER_PATIENCE_S = 10,
    TRANSFER_POLL_US = 50,
};

static uint64_t stop_deadline(const struct stopped_process *process)
{
    return process->patience_ns ? clock_now() + process->patience_ns : UINT64_MAX;
}

/* A thread in the disk's sleep, or the parent of a vfork, cannot be stopped until that is over. */
static bool await_stoppable(pid_t tid)
{
    struct process_status status;
    for (uint64_t end_ns = clock_now() + DEEP_SLEEP_PATIENCE_NS;
         procfs_status(tid, &status) && status.state == 'D'; usleep(DEEP_SLEEP_POLL_US)) {
        if (clock_now() > end_ns) {
            errno = EBUSY;
            return false;
        }
        wait_reap_threads(tid); /* an exec waits for that in the same state */
    }
    return true;
}

static bool is_runnable(pid_t tid)
{
    struct process_status status;
    return procfs_status(tid, &status) && status.state == 'R';
}

/* One that only lacks a CPU is not given up on: the request may have cut its call short. */
static bool await_stop(const struct stopped_process *process, pid_t tid, int *status)
{
    while (!wait_for_stop(tid, stop_deadline(process), status)) {
        if (errno != ETIMEDOUT)
            return false;
        if (!is_runnable(tid))
            return wait_for_stop(tid, clock_now(), status);
    }
    return true;
}

static struct tracee *find_thread(struct stopped_process *process, pid_t tid)
{
    vector_for_each(thread, &process->threads) {
        if (thread->tid == tid)
            return thread;
    }
    return NULL;
}

struct tracee *stop_thread(struct stopped_process *process, pid_t tid)
{
    struct tracee added, *known = find_thread(process, tid);
    int status;
    if (known || !await_stoppable(tid))
        return known;
    process->has_seized = true;
    if (!tracee_seize(&added, tid, 0))
        return NULL;
    if (sleeper_read(tid, &added.sleeper))
        sleeper_time_wait(&added.sleeper);
    tracee_interrupt(&added);
    if (!await_stop(process, tid, &status))
        return NULL;
    tracee_on_stop(&added, status);
    vector_push(&process->threads, added);
    return tracee_read(vector_last(&process->threads)) ? vector_last(&process->threads) : NULL;
}

bool stop_find_obstacle(pid_t pid, struct sleeper *sleeper)
{
    cleanup(pid_list_deinit) pid_list tids = {0};
    procfs_threads(pid, &tids);
    vector_for_each(tid, &tids) {
        if (sleeper_read(*tid, sleeper) && !sleeper_may_be_stopped(sleeper, false))
            return true;
    }
    return false;
}

/* False with errno, as stop_thread. */
static bool stop_or_spare(struct stopped_process *process, pid_t tid)
{
    struct sleeper sleeper;
    if (find_thread(process, tid))
        return true;
    if (!sleeper_find(tid, &sleeper) || sleeper_may_be_stopped(&sleeper, false))
        return stop_thread(process, tid);
    vector_push(&process->spared, sleeper);
    errno = EAGAIN;
    return process->spares_sleepers;
}

/* A thread may start another just before it stops, so the list is read until it has no news. */
static bool stop_each(struct stopped_process *process, pid_t except)
{
    for (size_t known = SIZE_MAX; known != process->threads.size;) {
        cleanup(pid_list_deinit) pid_list tids = {0};
        known = process->threads.size;
        process->spared.size = 0;
        procfs_threads(process->pid, &tids);
        vector_for_each(tid, &tids) {
            if (*tid != except && !stop_or_spare(process, *tid) && errno != ESRCH)
                return false;
        }
    }
    /* An exit or an exec kills them all. */
    vector_for_each(thread, &process->threads) {
        if (!tracee_read(thread))
            return false;
    }
    return true;
}

bool stop_all_threads(struct stopped_process *process, pid_t except)
{
    if (stop_each(process, except))
        return true;
    int errnum = errno;
    stop_release(process);
    errno = errnum;
    return false;
}

bool stop_has_held(const struct stopped_process *process)
{
    vector_for_each(sleeper, &process->spared) {
        if (!sleeper_is_unmoved(sleeper))
            return false;
    }
    return true;
}

/* From a stop, lets the thread go, or has it go on with its transfer. True for the latter. */
static bool move_on(const struct stopped_process *process, struct tracee *thread)
{
    if (tracee_needs_tracer(thread))
        tracee_resume(thread);
    else
        tracee_detach(thread, stop_deadline(process));
    return tracee_needs_tracer(thread);
}

/* True if the thread is still in its transfer. One that `is_late` keeps the count that it has. */
static bool follow_transfer(const struct stopped_process *process, struct tracee *thread,
                            bool is_late)
{
    int status;
    if (is_late && !thread->is_interrupted)
        tracee_interrupt(thread);
    if (!(is_late ? await_stop(process, thread->tid, &status)
                  : wait_for_stop(thread->tid, clock_now(), &status)))
        return !is_late && errno == ETIMEDOUT;
    if (tracee_on_stop(thread, status) != STOP_IN_CALL && tracee_read(thread))
        tracee_restart_call(thread, !is_late, 0);
    return move_on(process, thread);
}

void stop_release(struct stopped_process *process)
{
    /* A thread may have been seized, and then got the first one's id from an exec. */
    if (process->has_seized && !find_thread(process, process->pid))
        tracee_detach(&(struct tracee){.tid = process->pid}, stop_deadline(process));
    size_t count = 0;
    struct tracee *threads = process->threads.data;
    vector_for_each(thread, &process->threads) {
        if (tracee_read(thread)) {
            if (thread->stopped.call.result == -EINTR)
                sleeper_deduct_wait(&thread->sleeper, &thread->stopped);
            tracee_restart_call(thread, thread->stopped.call.result > 0, 0);
        }
        if (move_on(process, thread))
            threads[count++] = *thread;
    }
    /* Transfers go on side by side, since one may wait for another. */
    for (uint64_t end_ns = clock_now() + TRANSFER_PATIENCE_S * NS_PER_S; count;
         usleep(TRANSFER_POLL_US)) {
        for (size_t i = count; i-- > 0;) {
            struct process_status status;
            bool is_late = clock_now() > end_ns &&
                           (!procfs_status(threads[i].tid, &status) || !strchr("Rt", status.state));
            if (!follow_transfer(process, &threads[i], is_late))
                threads[i] = threads[--count];
        }
    }
    vector_deinit(&process->threads);
    vector_deinit(&process->spared);
    process->has_seized = false;
}

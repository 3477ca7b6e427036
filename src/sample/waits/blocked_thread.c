#include "sample/waits/blocked_thread.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/waits/names.h"
#include "sample/waits/replaced.h"

enum {
    LINE_SIZE = 256,
    FIRST_RETRY_NS = 20 * NS_PER_MS,
};

/* A thread's files in /proc; each is -1 until it is needed. */
struct thread_files {
    int syscall, schedstat;
};

static void init_files(void *state, struct thread *thread)
{
    (void)thread;
    *(struct thread_files *)state = (struct thread_files){-1, -1};
}

static void close_files(void *state)
{
    cleanup_close(&((struct thread_files *)state)->syscall);
    cleanup_close(&((struct thread_files *)state)->schedstat);
}

static const struct slot_type files_slot = {sizeof(struct thread_files), init_files,
                                            .deinit = close_files, .is_permanent = true};

bool thread_read_schedule(struct thread *thread, struct schedule *schedule)
{
    struct thread_files *files = thread_slot(thread, &files_slot);
    if (files->schedstat < 0)
        files->schedstat = procfs_open_thread_file(thread->process->pid, thread->tid, "schedstat");
    return schedule_read(files->schedstat, schedule);
}

enum thread_activity thread_read_call(struct thread *thread, struct blocked_call *call)
{
    struct thread_files *files = thread_slot(thread, &files_slot);
    if (files->syscall < 0)
        files->syscall = blocked_call_open(thread->process->pid, thread->tid);
    enum thread_activity activity = blocked_call_read(files->syscall, call);
    if (activity == ACTIVITY_BLOCKED && !call->registers.known)
        tracker_remark(thread_tracker(thread),
                       "waits in another user's process have only their Python frames; "
                       "CAP_DAC_READ_SEARCH adds their native frames and system calls");
    return activity;
}

bool thread_read_descriptors(struct thread *thread, const struct blocked_call *call,
                             struct descriptors *descriptors)
{
    return descriptors_read(sockets_of(thread->process), thread->tid, call, descriptors);
}

bool thread_has_not_run(struct thread *thread, const struct schedule *then)
{
    struct schedule now;
    return thread_read_schedule(thread, &now) && now.switches == then->switches &&
           now.run_ns == then->run_ns;
}

bool thread_has_stayed(struct thread *thread, const struct schedule *then,
                       const struct blocked_call *call)
{
    struct blocked_call now;
    if (then->switches)
        return thread_has_not_run(thread, then);
    return thread_read_call(thread, &now) == ACTIVITY_BLOCKED &&
           memcmp(now.registers.value, call->registers.value, sizeof now.registers.value) == 0;
}

/* The file of the system call also passes off a thread that is just being woken as blocked. */
bool thread_is_blocked(const struct thread *thread, bool is_sampled_tracee)
{
    char line[LINE_SIZE] = "";
    auto_close int fd = procfs_open_thread_file(thread->process->pid, thread->tid, "stat");
    const char *name_end =
        fd >= 0 && read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    if (!name_end || !name_end[1])
        return false;
    return name_end[2] != 'R' && (name_end[2] != 't' || !is_sampled_tracee);
}

enum wait_result wait_read(struct outside *outside, struct thread *thread,
                           struct wait_reading *reading)
{
    struct blocked_call call;
    outside_prepare(outside, thread, clock_now());
    uint64_t thread_pointer = outside_thread_pointer(thread);

    thread_read_schedule(thread, &reading->schedule);
    uint64_t now_ns = clock_now();
    if (!thread_is_blocked(thread, reading->is_sampled_tracee))
        return WAIT_NONE;
    enum thread_activity activity = thread_read_call(thread, &call);
    if (activity == ACTIVITY_UNKNOWN && tracker_check_refusal(outside->tracker, thread->process))
        call = (struct blocked_call){.number = -1};
    else if (activity != ACTIVITY_BLOCKED)
        return WAIT_MOVED;
    call.registers.thread_pointer = thread_pointer;
    struct descriptors descriptors;
    bool is_named =
        !reading->skips_descriptors && thread_read_descriptors(thread, &call, &descriptors);
    outside_copy(outside, thread, &call.registers);
    is_named = is_named && !descriptor_is_replaced(thread, &reading->schedule, &call,
                                                   &outside->snapshot, &descriptors);
    if (!thread_has_stayed(thread, &reading->schedule, &call))
        return WAIT_MOVED;

    outside->snapshot.kernel = reading->kernel;
    outside->snapshot.kernel_count = reading->kernel_count;
    uint64_t mappings = thread->process->space.version;
    reading->wait = outside_observe(outside, thread, now_ns);
    /* Mappings that were read after it had gone on may hold another library at the same address. */
    if (thread->process->space.version != mappings &&
        !thread_has_stayed(thread, &reading->schedule, &call))
        return WAIT_MOVED;
    observe_wait(outside->tracker, thread, &outside->snapshot, call.number, &reading->wait);
    reading->wait.seen_ns = now_ns;
    if (is_named) {
        cleanup(buffer_deinit) struct buffer name = {0};
        descriptors_put_name(&descriptors, &name);
        reading->wait.sample.labels = wait_labels(outside->tracker, buffer_str(&name).data);
    }
    return WAIT_READ;
}

uint64_t wait_retry_ns(const struct observation *wait, uint64_t began_ns, uint64_t now_ns)
{
    bool may_pass = wait->loss == LOSS_PYTHON_NOT_FOUND || wait->loss == LOSS_CODE_UNREADABLE ||
                    wait->loss == LOSS_STACK_UNREADABLE;
    return may_pass ? now_ns + MAX(now_ns - MIN(now_ns, began_ns), FIRST_RETRY_NS) : UINT64_MAX;
}

#include "sample/waits/lock_survey.h"

#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text/text.h"
#include "capture/event_names.h"
#include "sample/waits/blocked_thread.h"
#include "sample/waits/lock_holders.h"
#include "sample/waits/lock_waits.h"
#include "sample/waits/names.h"

enum {
    SURVEY_SHARE = 40, /* one part in this many of a CPU */
    FRUGAL_SHARE = 400,
    SLICE_NS = 500 * NS_PER_US,
    SHORTEST_PASS_NS = 10 * NS_PER_MS,
    MEMORY_NS = 1000 * NS_PER_MS, /* a thread that has waited for no lock for so long is dropped */
    /* Reading /proc/locks holds up all file locking on the machine for a moment. */
    FILE_LOCK_INTERVAL_NS = 30 * NS_PER_MS,
    FILE_LOCK_SHARE = 10, /* of the wall time */
    /* One slow reading must not leave a whole wait with no holder, so a new one may go sooner. */
    NEW_FILE_LOCK_INTERVAL_NS = 100 * NS_PER_MS,
    FILE_LOCK_RETRY_LIMIT = 3,
};

struct lock_survey {
    size_t next; /* in the list of waiters */
    uint64_t due_ns, pass_ns, file_lock_due_ns, new_file_lock_due_ns;
    bool reads_file_locks; /* in this pass */
};

/* Threads that wait for one lock share a look for its holder. */
struct slice {
    struct outside *outside;
    struct lock_survey *survey;
    const struct process *process;
    uint64_t lock;
    struct lock_holder holder;
};

/* False if the call is no wait for a lock, or the thread has left it. */
static bool examine(struct slice *slice, struct thread *thread, struct blocked_call *call,
                    struct buffer *name, struct capture_event *event)
{
    struct outside *outside = slice->outside;
    struct process *process = thread->process;
    struct schedule schedule;
    thread_read_schedule(thread, &schedule);
    call->registers.thread_pointer = outside_thread_pointer(thread);
    outside_prepare(outside, thread, event->time_ns);
    outside_copy(outside, thread, &call->registers);
    outside_keep_footprint(outside, thread);

    struct descriptors file;
    struct lock lock = {0};
    if (thread_read_descriptors(thread, call, &file)) {
        descriptors_put_name(&file, name);
        lock.address = file.list[0].inode;
    } else {
        lock = lock_of_wait(thread, &outside->snapshot);
        text_put(name, lock_kind_name(lock.kind));
    }
    if (!name->size || !thread_has_stayed(thread, &schedule, call))
        return false;
    event->stack = outside_python_stack(outside, process);
    if (slice->process != process || slice->lock != lock.address ||
        slice->holder.tid == thread->tid) {
        slice->process = process;
        slice->lock = lock.address;
        slice->holder = lock.kind ? find_lock_holder(outside, thread, &lock)
                                  : find_file_lock_holder(outside, thread, lock.address);
    }
    return thread_has_stayed(thread, &schedule, call);
}

static void write_sighting(struct capture_writer *writer, struct capture_event *event,
                           struct str name, uint64_t weight_ns, const struct lock_holder *holder)
{
    event_add(writer, event, FIELD_LOCK, capture_add_string(writer, name));
    event_add(writer, event, FIELD_WEIGHT_NS, (int64_t)weight_ns);
    if (holder->pid)
        event_add(writer, event, FIELD_HOLDER_PID, holder->pid);
    if (holder->tid)
        event_add(writer, event, FIELD_HOLDER_TID, holder->tid);
    if (holder->name)
        event_add(writer, event, FIELD_HOLDER, holder->name);
    if (holder->stack)
        event_add(writer, event, FIELD_HOLDER_STACK, holder->stack);
    capture_add_event(writer, event);
}

static bool may_read_file_locks(const struct lock_survey *survey, struct lock_waiter *waiter,
                                struct thread *thread, uint64_t now_ns)
{
    struct schedule schedule;
    thread_read_schedule(thread, &schedule);
    bool is_new = schedule.switches != waiter->file_lock_switches;
    if (!survey->reads_file_locks && !(is_new && now_ns >= survey->new_file_lock_due_ns))
        return false;
    waiter->file_lock_switches = schedule.switches;
    return true;
}

static void look_at(struct slice *slice, struct lock_waiter *waiter, struct thread *thread)
{
    struct capture_writer *writer = slice->outside->tracker->writer;
    uint64_t now_ns = clock_now();
    uint64_t weight_ns =
        waiter->looked_ns ? MIN(now_ns - waiter->looked_ns, MEMORY_NS) : SHORTEST_PASS_NS;
    waiter->looked_ns = now_ns;
    struct blocked_call call;
    if (thread_read_call(thread, &call) != ACTIVITY_BLOCKED)
        return;
    if (blocked_call_use(&call) == USES_LOCK) {
        waiter->seen_ns = now_ns;
        if (!may_read_file_locks(slice->survey, waiter, thread, now_ns))
            return;
    } else if ((call.number != SYS_futex && call.number != SYS_restart_syscall) ||
               interpreter_is_gil(&thread->process->interpreter, thread_memory(thread),
                                  call.first_argument)) {
        return;
    }
    cleanup(buffer_deinit) struct buffer name = {0};
    struct capture_event event =
        event_make(writer, EVENT_LOCK_HOLDER, thread_identify(thread, NULL, now_ns), now_ns, 0, 0);
    bool is_sighted = examine(slice, thread, &call, &name, &event);
    if (is_sighted) {
        waiter->seen_ns = now_ns;
        write_sighting(writer, &event, buffer_str(&name), weight_ns, &slice->holder);
    }
    if (blocked_call_use(&call) == USES_LOCK) {
        /* The holder may be a new child, which is followed only a moment later. */
        if (is_sighted && slice->holder.stack)
            waiter->file_lock_retries = 0;
        else if (waiter->file_lock_retries++ < FILE_LOCK_RETRY_LIMIT)
            waiter->file_lock_switches = 0;
        uint64_t *due_ns = &slice->survey->file_lock_due_ns;
        slice->survey->new_file_lock_due_ns = clock_now() + NEW_FILE_LOCK_INTERVAL_NS;
        *due_ns =
            MAX(*due_ns, now_ns + FILE_LOCK_INTERVAL_NS) + FILE_LOCK_SHARE * (clock_now() - now_ns);
    }
}

void lock_survey_continue(struct outside *outside, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct lock_survey), .is_permanent = true};
    struct tracker *tracker = outside->tracker;
    struct lock_waiters *waiters = lock_waiters_of(tracker->registry);
    struct lock_survey *survey = registry_slot(tracker->registry, &type);
    if (!waiters->list.size || now_ns < survey->due_ns)
        return;
    if (survey->next >= waiters->list.size) {
        if (now_ns < survey->pass_ns + MAX(SHORTEST_PASS_NS, tracker->period_ns))
            return;
        survey->next = 0;
        survey->pass_ns = now_ns;
        survey->reads_file_locks = now_ns >= survey->file_lock_due_ns;
    }

    /* The work is paid for by CPU time, as a busy machine should not make it any rarer. */
    uint64_t start_ns = clock_now(), cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    struct slice slice = {outside, survey, .process = NULL};
    do {
        struct lock_waiter *waiter = &waiters->list.data[survey->next];
        struct thread *thread = registry_thread(tracker->registry, waiter->tid);
        if (thread && thread->process->has_program)
            look_at(&slice, waiter, thread);
        if (!thread || waiter->seen_ns + MEMORY_NS < now_ns)
            lock_waiters_remove(waiters, survey->next);
        else
            survey->next++;
    } while (survey->next < waiters->list.size && clock_now() < start_ns + SLICE_NS);
    /* Saving up lets a pass over a few threads be made at once. */
    uint64_t share = tracker->is_frugal ? FRUGAL_SHARE : SURVEY_SHARE;
    survey->due_ns = MAX(survey->due_ns, now_ns - MIN(now_ns, share * 4 * SLICE_NS)) +
                     share * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

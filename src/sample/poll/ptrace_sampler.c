/*
 * The back end for an ordinary user. It stays attached, so that forks and execs arrive as events.
 * At each tick it stops the threads that are running, one at a time, copies, resumes, and only
 * then decodes.
 */
#include "sample/poll/ptrace_sampler.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "abi/crash.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "process/ending.h"
#include "ptrace/refusal.h"
#include "ptrace/wait.h"
#include "sample/poll/late_polls.h"
#include "sample/poll/ledger.h"
#include "sample/poll/polled_waits.h"
#include "sample/poll/poller.h"
#include "sample/poll/remap.h"

enum {
    /* Sleeping until the thread has stopped would add pyweft's wake-up to the thread's stall. */
    SPIN_NS = 30 * NS_PER_US,
    /* One that does not stop by then needs a CPU, mostly pyweft's own: spin less often. */
    SPIN_BACKOFF_LIMIT = 512,
    /* Beyond the scheduler's own tick, a timeout does not have the hardware timer set twice. */
    PATIENCE_NS = 10 * NS_PER_MS,
    STOP_LIMIT_NS = 2000 * NS_PER_MS,
    STATUS_CONTINUED = 0xffff, /* what WIFCONTINUED looks for */
};

struct ptrace_sampler {
    struct poller poller;
    unsigned spin_backoff, until_spin; /* in samples */
    bool is_stopping;                  /* takes no more samples */
    bool is_leaving;                   /* and starts nothing that needs a tracer */
};

static struct ptrace_sampler *self_of(struct sampler *sampler)
{
    return (struct ptrace_sampler *)sampler;
}

static struct thread *add_thread(struct process *process, pid_t tid)
{
    struct thread *thread = poller_add_thread(process, tid, clock_now());
    tracee_of(thread)->tid = tid;
    return thread;
}

/* A new task is met either at its first stop or at its creator's event, whichever comes first. */
static struct thread *adopt(struct sampler *sampler, pid_t tid)
{
    struct thread *thread = registry_thread(sampler->registry, tid);
    struct process_status status;
    if (thread || !procfs_status(tid, &status) || status.state == 'Z')
        return thread;
    struct process *process = registry_process(sampler->registry, status.pid);
    if (process)
        return add_thread(process, tid);
    if (!sampler->options.follow_children)
        return NULL;

    const struct process *parent = registry_process(sampler->registry, status.parent);
    process = process_add(sampler->registry, status.pid, status.parent, sampler_new_image(sampler));
    if (parent && parent->has_program)
        process_inherit(process, parent);
    else
        process_read(process);
    return add_thread(process, tid);
}

static void on_exec(struct sampler *sampler, struct process *process)
{
    uint64_t now = clock_now();
    process_begin_exec(process, now);
    process->image = sampler_new_image(sampler);
    process_read(process);
    tracker_update_python(sampler->tracker, process, now);
    ledger_open(add_thread(process, process->pid), now);
}

static void on_end(struct sampler *sampler, pid_t tid, int status)
{
    struct process *process = registry_process(sampler->registry, tid);
    struct thread *thread = registry_thread(sampler->registry, tid);
    if (process) /* the first thread's end is reported last */
        process_remove(process, clock_now());
    else if (thread)
        thread_remove(thread, clock_now());
    sampler->options.on_status(sampler->options.context, tid, status);
}

/* Reads a thread that has stopped, and sees to the call that it was in. */
static bool read_stopped(struct sampler *sampler, struct thread *thread)
{
    struct tracee *tracee = tracee_of(thread);
    if (!tracee_read(tracee))
        return false;
    thread->thread_pointer = tracee->stopped.registers.thread_pointer;
    bool is_cut_short = restart_is_cut_short(&tracee->restart, tracee->tid, &tracee->stopped.call);
    tracee_restart_call(tracee, !self_of(sampler)->is_leaving,
                        is_cut_short ? polled_waits_ended_ns(thread, clock_now()) : 0);
    return true;
}

/* The target waits from here until it is resumed. */
static void take_sample(struct sampler *sampler, struct thread *thread, bool prepared)
{
    const struct stopped_thread *stopped = &tracee_of(thread)->stopped;
    uint64_t now = clock_now();
    bool is_read = read_stopped(sampler, thread);
    /* It has just blocked, so this is not where it spent its CPU time. */
    bool has_blocked = stopped->call.number >= 0 && is_interruption(stopped->call.result);
    if (!is_read || (has_blocked && !polled_waits_want_snapshot(thread))) {
        if (is_read)
            polled_waits_skip(thread);
        tracee_resume(tracee_of(thread));
        return;
    }
    if (has_blocked ||
        poller_wants_snapshot(&self_of(sampler)->poller, thread, &stopped->registers)) {
        if (!prepared)
            outside_prepare(&sampler->outside, thread, now);
        outside_copy(&sampler->outside, thread, &stopped->registers);
    }
    bool is_held = remap_has_seen_unload(thread->process);
    if (!is_held)
        tracee_resume(tracee_of(thread));

    if (has_blocked)
        polled_waits_record(&sampler->outside, thread, stopped->call.number);
    else
        poller_record_running(&self_of(sampler)->poller, thread,
                              arch_call_waits(stopped->call.number), now);
    if (is_held)
        tracee_resume(tracee_of(thread));
}

/* For a thread that has been read at a stop, and may be about to take a signal. */
static void look_for_crash(struct sampler *sampler, struct thread *thread)
{
    const struct tracee *tracee = tracee_of(thread);
    struct process_status status;
    if (!is_crash_signal(tracee->signal) || sampler->registry->is_paused ||
        !procfs_status(thread->tid, &status) ||
        ((status.caught_signals | status.ignored_signals) >> (tracee->signal - 1) & 1))
        return;
    uint64_t now = clock_now();
    outside_prepare(&sampler->outside, thread, now);
    outside_copy(&sampler->outside, thread, &tracee->stopped.registers);
    thread_write_crash(thread, now, tracee->signal,
                       outside_decode(&sampler->outside, thread, now).stack);
}

static void on_event(struct sampler *sampler, struct thread *thread, int event)
{
    pid_t tid = thread->tid;
    unsigned long child;
    if (event == PTRACE_EVENT_EXEC)
        on_exec(sampler, thread->process);
    else if (ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child) == 0)
        adopt(sampler, (pid_t)child);
    tracee_resume(&(struct tracee){.tid = tid}); /* an exec has replaced `thread` */
}

static void on_status(struct sampler *sampler, pid_t tid, int status, bool prepared)
{
    if (!WIFSTOPPED(status)) {
        on_end(sampler, tid, status);
        return;
    }
    struct thread *thread = adopt(sampler, tid);
    struct tracee *tracee = thread ? tracee_of(thread) : &(struct tracee){.tid = tid};
    bool was_group_stopped = tracee->is_group_stopped;
    enum stop_cause cause = tracee_on_stop(tracee, status);
    if (!thread) {
        tracee_detach(tracee, 0);
        return;
    }
    if (tracee->is_group_stopped != was_group_stopped)
        sampler->options.on_status(sampler->options.context, tid,
                                   was_group_stopped ? STATUS_CONTINUED
                                                     : W_STOPCODE(WSTOPSIG(status)));
    if (cause == STOP_EVENT) {
        on_event(sampler, thread, status >> 16);
    } else if (cause == STOP_REQUESTED && !self_of(sampler)->is_stopping) {
        take_sample(sampler, thread, prepared);
    } else {
        if (cause != STOP_IN_CALL && read_stopped(sampler, thread))
            look_for_crash(sampler, thread);
        tracee_resume(tracee);
    }
}

/* A thread's counts go when it is reaped, so look first. */
static pid_t next_event(struct sampler *sampler, int *status)
{
    siginfo_t event;
    if (wait_peek(-1, &event) <= 0)
        return 0;
    struct thread *thread = registry_thread(sampler->registry, event.si_pid);
    if (thread && event.si_code != CLD_TRAPPED && event.si_code != CLD_STOPPED)
        poller_settle_ended(thread);
    return wait_take(&event, status);
}

static void take_events(struct sampler *sampler)
{
    int status;
    for (pid_t tid; (tid = next_event(sampler, &status)) > 0;)
        on_status(sampler, tid, status, false);
}

/* False if the thread has not stopped yet, and take_events will see to it. */
static bool spin_until_stopped(struct sampler *sampler, pid_t tid)
{
    for (uint64_t limit = clock_now() + SPIN_NS; clock_now() < limit;) {
        int status;
        if (wait_poll(tid, &status) == tid) {
            on_status(sampler, tid, status, true);
            return true;
        }
    }
    return false;
}

static void interrupt(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    struct sampler *sampler = &poller->sampler;
    struct ptrace_sampler *self = self_of(sampler);
    bool spins = self->until_spin == 0;
    if (spins)
        outside_prepare(&sampler->outside, thread, now_ns);
    else
        self->until_spin--;
    late_polls_check_after_read(thread);
    late_polls_await_stop(thread);
    if (!tracee_interrupt(tracee_of(thread)) || !spins)
        return;
    bool stopped = spin_until_stopped(sampler, thread->tid);
    self->spin_backoff =
        stopped ? self->spin_backoff / 2 : MIN(2 * self->spin_backoff + 1, SPIN_BACKOFF_LIMIT);
    self->until_spin = stopped ? 0 : self->spin_backoff;
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    struct poller *poller = (struct poller *)source;
    const struct registry *registry = poller->sampler.registry;
    if (got_sigchld)
        take_events(&poller->sampler);
    poller_tick(poller, now_ns, interrupt);
    /* If the only thread is about to stop, its SIGCHLD is all that there is to wait for. */
    bool only_waits =
        registry->threads.size == 1 && tracee_of(registry->threads.data[0])->is_interrupted;
    return only_waits ? now_ns + PATIENCE_NS : poller->next_tick_ns;
}

static struct error *seize_error(int errnum, pid_t pid, pid_t tid)
{
    if (errnum == EPERM)
        return refusal_error(pid, tid);
    return error_cure(error_errno(errnum, "cannot attach to process %d with ptrace", pid),
                      "try --nonblocking, or BPF as root");
}

/* An exec by a thread that was not yet seized ends the others with no news of it. True if so. */
static bool forget_lost_threads(struct process *process)
{
    cleanup(pid_list_deinit) pid_list lost = {0};
    map_for_each(entry, &process->threads) {
        siginfo_t news;
        if (wait_peek((pid_t)entry->key, &news) < 0)
            vector_push(&lost, (pid_t)entry->key);
    }
    vector_for_each(tid, &lost)
        thread_remove(registry_thread(process->registry, *tid), 0);
    return lost.size > 0;
}

/* One that was seized under another id may have got the first thread's from an exec. */
static bool seize(const struct process *process, pid_t tid, long options, struct tracee *tracee)
{
    struct process_status status;
    if (tracee_seize(tracee, tid, options))
        return true;
    int errnum = errno;
    bool is_seized = errnum == EPERM && tid == process->pid && procfs_status(tid, &status) &&
                     status.tracer == gettid();
    errno = errnum;
    return is_seized;
}

/* Returns through `changed` whether a thread was seized or lost, which calls for another pass. */
static struct error *seize_threads(struct sampler *sampler, struct process *process, bool *changed)
{
    long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    if (sampler->options.follow_children)
        options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    cleanup(pid_list_deinit) pid_list threads = {0};
    procfs_threads(process->pid, &threads);
    *changed = false;
    vector_for_each(tid, &threads) {
        struct process_status status;
        struct tracee tracee;
        if (registry_thread(sampler->registry, *tid))
            continue;
        if (seize(process, *tid, options, &tracee)) {
            struct thread *thread = add_thread(process, *tid);
            ledger_open(thread, thread->since_ns);
            *tracee_of(thread) = tracee;
            *changed = true;
            continue;
        }
        /* It may have ended, or have been started just now by a thread that is already seized. */
        int errnum = errno;
        if (procfs_status(*tid, &status) && status.state != 'Z' && status.state != 'X' &&
            status.tracer != gettid() && errnum != ESRCH)
            return seize_error(errnum, process->pid, *tid);
    }
    *changed |= forget_lost_threads(process);
    return NULL;
}

static struct error *attach(struct sampler *sampler, pid_t pid, pid_t parent_pid, bool launched)
{
    struct process *process =
        process_add(sampler->registry, pid, parent_pid, sampler_new_image(sampler));
    struct error *error = NULL;
    for (bool changed = true; changed && !error;)
        error = seize_threads(sampler, process, &changed);
    if (!process->threads.size) {
        process_remove(process, 0);
        return error ? error : error_errno(ESRCH, "cannot attach to process %d", pid);
    }
    if (!launched)
        process_read(process);
    return error;
}

static bool is_transferring(const struct tracee *tracee)
{
    return tracee->is_interrupted || restart_is_transferring(&tracee->restart);
}

static void wait_for_threads(struct sampler *sampler, bool (*is_busy)(const struct tracee *))
{
    bool any = true;
    for (uint64_t limit = clock_now() + STOP_LIMIT_NS; any && clock_now() < limit;) {
        take_events(sampler);
        any = false;
        vector_for_each(thread, &sampler->registry->threads)
            any |= is_busy(tracee_of(*thread));
        if (any)
            usleep(100);
    }
}

/* No thread may be left about to stop, or with the arguments of its call changed. */
static void finish(struct source *source, bool has_run)
{
    struct sampler *sampler = (struct sampler *)source;
    self_of(sampler)->is_stopping = true;
    wait_for_threads(sampler, is_transferring);
    self_of(sampler)->is_leaving = true;
    vector_for_each(thread, &sampler->registry->threads) {
        if (tracee_of(*thread)->restart.state != RESTART_NONE)
            tracee_interrupt(tracee_of(*thread));
    }
    wait_for_threads(sampler, tracee_needs_tracer);
    poller_finish(source, has_run);
}

struct sampler *ptrace_sampler_create(struct tracker *tracker,
                                      const struct sampler_options *options)
{
    static const struct sampler_methods methods = {
        "ptrace", true, attach, {advance, poller_flush, poller_pause, finish, poller_destroy}};
    struct ptrace_sampler *self = xcalloc(1, sizeof *self);
    sampler_init(&self->poller.sampler, &methods, tracker, options);
    self->poller.is_tracer = true;
    return &self->poller.sampler;
}

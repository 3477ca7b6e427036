#include "sample/poll/nonblocking_sampler.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "sample/poll/ledger.h"
#include "sample/poll/polled_faults.h"
#include "sample/poll/running_thread.h"
#include "sample/poll/scan.h"
#include "sample/waits/blocked_thread.h"

enum {
    SCAN_INTERVAL_NS = 10 * NS_PER_MS,
    SAME_SCAN_NS = NS_PER_MS,
};

struct nonblocking_sampler {
    struct poller poller;
    struct sampler_methods methods;
    struct scan scan;
};

/*
 * A thread's counts go when it ends, but its time stays in the CPU clock of its process. So does
 * that of the threads that came and went between two scans.
 */
struct ended_threads {
    bool is_known;
    int64_t counted_ns; /* the part of that clock that is accounted for, and no live thread's */
    uint64_t shared_ns; /* when the rest was last shared out */
    struct capture_sample example; /* of the last such thread that had one */
};

static struct ended_threads *ended_of(struct process *process)
{
    static const struct slot_type type = {.size = sizeof(struct ended_threads)};
    return process_slot(process, &type);
}

/* The time on the process's clock that no known thread has used. Lists the threads that are gone.
 */
static int64_t read_other_time(struct process *process, pid_list *gone)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(process->pid, &clock) || clock_gettime(clock, &time))
        return 0;
    int64_t other_ns = time.tv_sec * (int64_t)NS_PER_S + time.tv_nsec;
    map_for_each(entry, &process->threads) {
        struct schedule schedule;
        if (!thread_read_schedule(entry->pointer, &schedule)) {
            schedule = ledger_of(entry->pointer)->settled;
            vector_push(gone, (pid_t)entry->key);
        }
        other_ns -= (int64_t)schedule.run_ns;
    }
    return other_ns;
}

static void share_ended_time(struct process *process)
{
    cleanup(pid_list_deinit) pid_list gone = {0};
    int64_t unseen_ns = read_other_time(process, &gone) - ended_of(process)->counted_ns;
    vector_for_each(tid, &gone) {
        struct ledger *ledger = ledger_of(registry_thread(process->registry, *tid));
        ledger->settled.run_ns += (uint64_t)MAX(unseen_ns, 0) / gone.size;
    }
    ended_of(process)->shared_ns = clock_now();
}

/* No later thread will end and take the time of those that no scan has seen since the last. */
static void write_unseen_time(struct thread *first)
{
    struct ended_threads *ended = ended_of(first->process);
    cleanup(pid_list_deinit) pid_list gone = {0};
    int64_t unseen_ns = read_other_time(first->process, &gone) - ended->counted_ns;
    if (gone.size || unseen_ns <= 0)
        return;
    write_estimate(thread_tracker(first), ended->example, ended->example.time_ns,
                   (uint64_t)unseen_ns);
    ended->counted_ns += unseen_ns;
}

static uint64_t finish_thread(struct thread *thread)
{
    struct ended_threads *ended = ended_of(thread->process);
    struct process_status status;
    if (!procfs_status(thread->tid, &status)) {
        if (ended->is_known && clock_now() > ended->shared_ns + SAME_SCAN_NS)
            share_ended_time(thread->process);
        if (history_of(thread)->last_running.thread)
            ended->example = history_of(thread)->last_running;
    } else if (status.state == 'Z') {
        poller_settle_ended(thread);
        if (ended->is_known && ended->example.thread && thread->process->threads.size == 1)
            write_unseen_time(thread);
    }
    ended->counted_ns += (int64_t)ledger_of(thread)->settled.run_ns;
    return clock_now();
}

/* Threads that ended before the recording began, or during a pause, do not count. */
static void note_earlier_time(struct process *process)
{
    struct ended_threads *ended = ended_of(process);
    cleanup(pid_list_deinit) pid_list gone = {0};
    if (!ended->is_known && !process->registry->is_paused)
        ended->counted_ns = read_other_time(process, &gone);
    ended->is_known = !process->registry->is_paused;
}

static void sample_running(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    if (poller->sampler.options.samples_faults)
        polled_faults_tick(&poller->sampler, thread);
    running_thread_sample(poller, thread, now_ns);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    struct nonblocking_sampler *self = (struct nonblocking_sampler *)source;
    if (self->poller.sampler.options.samples_faults)
        polled_faults_read(&self->poller.sampler);
    if (got_sigchld) /* the command is about to be reaped, and its counts go with it */
        self->scan.next_ns = 0;
    /* Scans at a fixed pace could miss every thread of a loop that has the same pace. */
    uint64_t jittered_ns =
        sampler_next_tick(&self->poller.sampler, now_ns, SCAN_INTERVAL_NS * 3 / 4);
    self->scan.interval_ns = MIN(jittered_ns - now_ns, SCAN_INTERVAL_NS);
    scan_continue(&self->scan, &self->poller.sampler, now_ns);
    map_for_each(entry, &self->poller.sampler.registry->processes)
        note_earlier_time(entry->pointer);
    poller_tick(&self->poller, now_ns, sample_running);
    return MIN(self->poller.next_tick_ns, self->scan.next_ns);
}

static struct error *attach(struct sampler *sampler, pid_t pid, pid_t parent_pid, bool launched)
{
    TRY(scan_attach(&((struct nonblocking_sampler *)sampler)->scan, sampler, pid, parent_pid,
                    launched));
    if (sampler->options.samples_faults)
        polled_faults_skip(registry_process(sampler->registry, pid));
    return NULL;
}

static void set_paused(struct source *source, bool is_paused)
{
    struct sampler *sampler = (struct sampler *)source;
    poller_pause(source, is_paused);
    if (is_paused || !sampler->options.samples_faults)
        return;
    polled_faults_read(sampler);
    map_for_each(entry, &sampler->registry->processes)
        polled_faults_skip(entry->pointer);
}

static void destroy(struct source *source)
{
    cleanup_close(&source->fd);
    poller_destroy(source);
}

struct sampler *nonblocking_sampler_create(struct tracker *tracker,
                                           const struct sampler_options *options)
{
    struct nonblocking_sampler *self = xcalloc(1, sizeof *self);
    self->methods =
        (struct sampler_methods){options->stays_outside ? "polling" : "ptrace",
                                 false,
                                 attach,
                                 {advance, poller_flush, set_paused, poller_finish, destroy}};
    sampler_init(&self->poller.sampler, &self->methods, tracker, options);
    if (options->samples_faults)
        polled_faults_start(&self->poller.sampler);
    self->scan = (struct scan){SCAN_INTERVAL_NS, .finish_thread = finish_thread};
    return &self->poller.sampler;
}

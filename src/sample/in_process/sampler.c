#include "sample/in_process/sampler.h"

#include <inttypes.h>

#include "abi/crash.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "process/ending.h"
#include "sample/in_process/cpu_samples.h"
#include "sample/in_process/loader.h"
#include "sample/in_process/perf_clock.h"
#include "sample/in_process/rate.h"
#include "sample/poll/ledger.h"
#include "sample/poll/remap.h"
#include "sample/poll/running_thread.h"
#include "sample/poll/scan.h"
#include "sample/waits/blocked_thread.h"

enum {
    /* While no thread goes in and out of waits, there is little to poll for. */
    CALM_INTERVAL_NS = 20 * NS_PER_MS,
    CALM_PERIODS = 32, /* at most, which is well within the credit of a perf clock */
    LONGEST_STEP_NS =
        100 * NS_PER_MS, /* agents wait only for a pyweft that has lately been awake */
    SCAN_INTERVAL_NS = 50 * NS_PER_MS, /* agents tell of most of what a scan would find */
    PAGE_OF_ARGUMENTS = 4096,
};

struct in_process_sampler {
    struct poller poller;
    struct link link;
    struct loader loader;
    struct scan scan;
    struct rate rate;
    bool is_calm;
};

static struct in_process_sampler *self_of(void *sampler)
{
    return sampler;
}

static bool *is_read_from_outside(struct thread *thread)
{
    static const struct slot_type type = {sizeof(bool), .is_permanent = true};
    return thread_slot(thread, &type);
}

static void take_exec(struct sampler *sampler, struct process *process,
                      const struct process_entry *entry, uint64_t now_ns)
{
    /* Under a loader that was run as a program, the agent's idea of this is a few words off. */
    uint64_t top = procfs_main_stack_top(process->pid);
    top = entry->main_stack_top - top < PAGE_OF_ARGUMENTS ? top : entry->main_stack_top;
    if (process->has_program && !link_process(process) && process->space.main_stack_top == top)
        return; /* a scan has seen it first */
    scan_begin_exec(&self_of(sampler)->scan, sampler, process, now_ns);
    if (entry->command_size == SAMPLER_COMMAND_SIZE && top == procfs_main_stack_top(process->pid))
        process_read(process);
    else /* the mappings are read when a stack needs them, which for most children is never */
        process_end_exec(process, process->image,
                         (struct str){entry->command, entry->command_size});
    process->space.main_stack_top = top;
}

static uint64_t bounded_start(uint64_t start_ns)
{
    uint64_t now_ns = clock_now();
    return start_ns <= now_ns && now_ns - start_ns < NS_PER_S ? start_ns : now_ns;
}

static struct process *meet_process(void *context, const struct process_entry *entry)
{
    struct sampler *sampler = context;
    pid_t pid = (pid_t)entry->pid, parent_pid = (pid_t)entry->parent_pid;
    struct process *process = registry_process(sampler->registry, pid);
    if (pid <= 0 || pid == getpid() || (entry->origin == ORIGIN_ATTACH && !process))
        return NULL;
    if (process && link_process(process) && entry->origin == ORIGIN_FORK) {
        /* Its pid has come round again before a scan. */
        scan_remove_process(&self_of(sampler)->scan, process, clock_now());
        process = NULL;
    }
    if (!process)
        process = process_add(sampler->registry, pid, parent_pid, sampler_new_image(sampler));
    const struct process *parent = registry_process(sampler->registry, parent_pid);
    /* Of a parent that had ended before it could be read, nothing is known. */
    bool knows_parent = parent && parent->has_program && parent->space.main_stack_top;
    if (entry->origin == ORIGIN_EXEC)
        take_exec(sampler, process, entry, bounded_start(entry->start_ns));
    else if (!process->has_program && knows_parent)
        process_inherit(process, parent);
    else if (!process->has_program)
        process_read(process);
    self_of(sampler)->is_calm = false;
    return process;
}

static struct thread *meet_thread(void *context, struct process *process,
                                  const struct thread_entry *entry)
{
    struct in_process_sampler *self = context;
    struct thread *thread = registry_thread(process->registry, (pid_t)entry->tid);
    if ((pid_t)entry->tid <= 0)
        return NULL;
    if (!thread || thread->process != process)
        thread = poller_add_thread(process, (pid_t)entry->tid, bounded_start(entry->start_ns));
    thread->thread_pointer = entry->thread_pointer;
    if (thread->tid == process->pid && link_process(process)->entry->origin == ORIGIN_EXEC)
        cpu_samples_begin(thread, entry);
    self->is_calm = false;
    return thread;
}

static void maintain_clock(struct in_process_sampler *self, struct linked_thread *thread)
{
    if (self->poller.sampler.registry->is_paused || self->link.control->is_over)
        return;
    if (self->rate.uses_perf)
        perf_clock_maintain(thread, self->rate.period_ns);
    if (self->poller.sampler.options.samples_faults)
        perf_faults_maintain(thread);
}

static void take_crash(struct thread *thread, const struct agent_record *record)
{
    struct tracker *tracker = thread_tracker(thread);
    int32_t signal = 0;
    if (record->snapshot && record->size == sizeof signal)
        memcpy(&signal, record->data, sizeof signal);
    if (!is_crash_signal(signal))
        return;
    remap_unwind_batch(tracker, thread, record->snapshot, true, clock_now());
    thread_write_crash(thread, bounded_start(record->time_ns), signal,
                       tracker_decode(tracker, thread->process, record->snapshot).stack);
}

static void take_record(void *context, struct linked_thread *thread,
                        const struct agent_record *record, bool is_first)
{
    if (record->kind == RECORD_CRASH)
        take_crash(thread->thread, record);
    if (record->kind != RECORD_TICK)
        return;
    if (is_first) {
        maintain_clock(context, thread);
        poller_activate(context, thread->thread, clock_now());
    }
    cpu_samples_take(thread, record, is_first);
}

static void end_thread(void *context, struct linked_thread *thread)
{
    (void)context;
    thread_remove(thread->thread, cpu_samples_end(thread));
}

/* Each process that is waiting for pyweft comes here first. */
static void prepare_answer(void *context, struct linked_process *linked)
{
    map_for_each(entry, &linked->process->threads) {
        if (linked->entry->has_left)
            perf_clock_close(entry->pointer);
        else if (link_thread(entry->pointer) && !linked->entry->syncs_done)
            maintain_clock(context, link_thread(entry->pointer));
    }
}

/* A thread that has yet to get a CPU has no counts, and on some kernels no thread has. */
static uint64_t unsampled_ns(struct thread *thread, uint64_t now_ns)
{
    struct schedule schedule;
    if (thread_read_schedule(thread, &schedule))
        return schedule.run_ns - MIN(schedule.run_ns, ledger_of(thread)->sampled.run_ns);
    return access("/proc/self/schedstat", F_OK) == 0 ? 0 : now_ns - MIN(now_ns, thread->since_ns);
}

static bool has_agent(struct thread *thread)
{
    const struct linked_thread *linked = link_thread(thread);
    return linked && !linked->process->entry->has_left;
}

static void sample_running(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    struct in_process_sampler *self = self_of(poller);
    struct linked_thread *linked = link_thread(thread);
    if (has_agent(thread)) {
        maintain_clock(self, linked);
        if (cpu_samples_note_running(linked))
            return;
    }
    self->is_calm = false;
    if (!linked && !*is_read_from_outside(thread) &&
        loader_may_yet_join(thread, unsampled_ns(thread, now_ns), now_ns))
        return;
    *is_read_from_outside(thread) = true;
    running_thread_sample(poller, thread, now_ns);
    if (!has_agent(thread))
        loader_note_outside(&self->loader, thread->process, now_ns);
}

static void read_agents(struct sampler *sampler)
{
    link_read(&self_of(sampler)->link, clock_now());
}

static uint64_t finish_thread(struct thread *thread)
{
    struct process_status status;
    if (*is_read_from_outside(thread) && !has_agent(thread) &&
        procfs_status(thread->tid, &status) && status.state == 'Z')
        poller_settle_ended(thread);
    return link_thread(thread) ? cpu_samples_end(link_thread(thread)) : clock_now();
}

/* Whether no active thread has been found blocked for a while, so that polls may be rare. */
static bool all_keep_running(const struct poller *poller)
{
    vector_for_each(tid, &poller->running) {
        struct thread *thread = registry_thread(poller->sampler.registry, *tid);
        if (!thread || ledger_of(thread)->samples_since_blocked < CALM_POLLS)
            return false;
    }
    return poller->running.size == poller->active_threads;
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    struct in_process_sampler *self = self_of(source);
    struct poller *poller = &self->poller;
    bool is_due = now_ns >= poller->next_tick_ns;
    self->is_calm |= is_due;
    link_read(&self->link, now_ns);
    if (got_sigchld)
        self->scan.next_ns = 0;
    scan_continue(&self->scan, &poller->sampler, clock_now());
    loader_continue(&self->loader);
    if (is_due) {
        poller_tick(poller, clock_now(), sample_running);
        if (self->is_calm && all_keep_running(poller))
            poller->next_tick_ns =
                MAX(poller->next_tick_ns,
                    sampler_next_tick(&poller->sampler, now_ns,
                                      MIN(CALM_INTERVAL_NS, CALM_PERIODS * self->rate.period_ns)));
    } else if (!self->is_calm) {
        poller->next_tick_ns = MIN(poller->next_tick_ns, now_ns + self->rate.period_ns);
    }
    return MIN(poller->next_tick_ns, now_ns + LONGEST_STEP_NS);
}

static struct error *attach(struct sampler *sampler, pid_t pid, pid_t parent_pid, bool launched)
{
    struct in_process_sampler *self = self_of(sampler);
    TRY(scan_attach(&self->scan, sampler, pid, parent_pid, launched));
    self->link.control->only_pid = sampler->options.follow_children ? 0 : (uint32_t)pid;
    if (launched) {
        loader_prepare_command(&self->loader, sampler->options.program, &sampler->preloading);
        return NULL;
    }
    struct process *process = registry_process(sampler->registry, pid);
    tracker_update_python(sampler->tracker, process, clock_now());
    loader_attach(&self->loader, process);
    map_for_each(entry, &process->threads) /* the CPU time of loading the agent is left out */
        thread_read_schedule(entry->pointer, &ledger_of(entry->pointer)->sampled);
    link_read(&self->link, clock_now());
    return NULL;
}

/* Takes all that has happened so far, up to the clocks of the threads. */
static void catch_up(struct sampler *sampler)
{
    read_agents(sampler);
    self_of(sampler)->scan.next_ns = 0;
    scan_continue(&self_of(sampler)->scan, sampler, clock_now());
    vector_for_each(thread, &sampler->registry->threads) {
        struct linked_thread *linked = link_thread(*thread);
        if (!linked || sampler->registry->is_paused)
            continue;
        if (!is_in_wait(*thread))
            cpu_samples_note_running(linked);
        cpu_samples_end(linked);
    }
}

static void set_paused(struct source *source, bool is_paused)
{
    struct in_process_sampler *self = self_of(source);
    if (is_paused)
        __atomic_store_n(&self->link.control->is_paused, true, __ATOMIC_SEQ_CST);
    catch_up(&self->poller.sampler);
    poller_pause(source, is_paused);
    __atomic_store_n(&self->link.control->is_paused, is_paused, __ATOMIC_SEQ_CST);
    self->poller.next_tick_ns = 0;
}

/* Agents stay until their last samples are read, since a process that exits waits for that. */
static void finish(struct source *source, bool has_run)
{
    struct in_process_sampler *self = self_of(source);
    __atomic_store_n(&self->link.control->is_paused, true, __ATOMIC_SEQ_CST);
    if (has_run)
        catch_up(&self->poller.sampler);
    link_close(&self->link);
    poller_finish(source, has_run);
    vector_for_each(thread, &self->poller.sampler.registry->threads)
        perf_clock_close(*thread);
}

static void destroy(struct source *source)
{
    loader_deinit(&self_of(source)->loader);
    link_deinit(&self_of(source)->link);
    poller_destroy(source);
}

static struct error *start(struct in_process_sampler *self, bool may_stop)
{
    static const struct link_client client = {meet_process, meet_thread, take_record, end_thread,
                                              .prepare_answer = prepare_answer};
    struct sampler *sampler = &self->poller.sampler;
    TRY(link_init(&self->link, sampler->tracker, &client, self));
    self->link.control->period_ns = self->rate.period_ns;
    self->link.control->samples_faults = sampler->options.samples_faults;
    self->link.control->tick_ns = self->rate.tick_ns;
    self->link.control->ticks_in_user_mode_only = self->rate.ticks_in_user_mode_only;
    sampler->source.fd = self->link.file.doorbell_fd;
    self->scan = (struct scan){SCAN_INTERVAL_NS, read_agents, .finish_thread = finish_thread};
    return loader_init(&self->loader, &self->link, may_stop);
}

struct error *in_process_sampler_create(struct tracker *tracker,
                                        const struct sampler_options *options, bool may_stop,
                                        struct sampler **sampler)
{
    static const struct sampler_methods methods = {
        "in-process", false, attach, {advance, poller_flush, set_paused, finish, destroy}};
    struct in_process_sampler *self = xcalloc(1, sizeof *self);
    struct error *why_slower = rate_find(options->period_ns, &self->rate);
    struct sampler_options granted = *options;
    granted.period_ns = self->rate.period_ns;
    sampler_init(&self->poller.sampler, &methods, tracker, &granted);
    struct error *error = start(self, may_stop);
    if (!error && self->rate.uses_perf)
        tracker->mixed_tick_ns = self->rate.tick_ns;
    if (!error && why_slower) {
        tracker_remark(tracker, "the rate is %" PRIu64 " samples a second, not %" PRIu64 ": %s%s%s",
                       NS_PER_S / granted.period_ns, NS_PER_S / options->period_ns,
                       why_slower->message, why_slower->cure ? "; " : "",
                       why_slower->cure ? why_slower->cure : "");
    }
    error_destroy(why_slower);
    if (error)
        destroy(&self->poller.sampler.source);
    *sampler = error ? NULL : &self->poller.sampler;
    return error;
}

struct link *in_process_sampler_link(struct sampler *sampler)
{
    return sampler->methods->attach == attach ? &self_of(sampler)->link : NULL;
}

struct error *in_process_sampler_probe(void)
{
    auto_free char *path = NULL;
    return preload_find_library(SAMPLER_LIBRARY, &path);
}

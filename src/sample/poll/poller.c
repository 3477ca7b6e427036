#include "sample/poll/poller.h"

#include "abi/walk/budget.h"
#include "base/clock.h"
#include "sample/cpu_account.h"
#include "sample/poll/late_polls.h"
#include "sample/poll/ledger.h"
#include "sample/poll/polled_waits.h"
#include "sample/poll/remap.h"
#include "sample/python/collections.h"
#include "sample/python/task_survey.h"
#include "sample/waits/blocked_thread.h"
#include "sample/waits/lock_survey.h"

enum {
    FRESH_POLL_NS = 10 * NS_PER_US,
    EXIT_NS = 10 * NS_PER_MS,    /* of CPU time, which a scheduler tick may also hide */
    FEW_THREADS = 16,            /* can all be polled at every tick */
    ACTIVE_NS = 100 * NS_PER_MS, /* for which a thread that has run is polled at every tick */
    BRIEF_ACTIVITY = 3,          /* the same in ticks, when more than a few are active */
};

struct polled_thread {
    uint64_t seen_running_ns;
    struct tracee tracee;
};

static struct polled_thread *polled(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct polled_thread), .is_permanent = true};
    return thread_slot(thread, &type);
}

/* A pause frees it along with the CPU account, in which it has time reserved. */
static struct budget *budget_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct budget), .has_no_ids = true};
    return thread_slot(thread, &type);
}

struct tracee *tracee_of(struct thread *thread)
{
    return &polled(thread)->tracee;
}

struct thread *poller_add_thread(struct process *process, pid_t tid, uint64_t now_ns)
{
    struct thread *thread = thread_add(process, tid, now_ns);
    thread->active_until_ns = now_ns + ACTIVE_NS;
    return thread;
}

static bool is_running(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    bool runs =
        polled_waits_poll(&poller->sampler.outside, thread,
                          poller->is_tracer && !tracee_of(thread)->is_group_stopped, now_ns);
    late_polls_check(thread);
    if (!runs)
        late_polls_end_run(thread);
    return runs;
}

static uint64_t activity_ns(const struct poller *poller)
{
    return poller->active_threads > FEW_THREADS ? BRIEF_ACTIVITY * poller->sampler.options.period_ns
                                                : ACTIVE_NS;
}

void poller_activate(struct poller *poller, struct thread *thread, uint64_t now_ns)
{
    thread->active_until_ns = now_ns + activity_ns(poller);
}

static void poll_thread(void *context, struct thread *thread, uint64_t now_ns)
{
    struct poller *poller = context;
    if (tracee_of(thread)->is_interrupted || !is_running(poller, thread, now_ns))
        return;
    poller_activate(poller, thread, now_ns);
    vector_push(&poller->running, thread->tid);
}

/* Among many sleepers, the rounds would take long to find the one thread that has the GIL. */
static void activate_gil_holder(struct process *process, uint64_t now_ns)
{
    static const struct slot_type last_holder_slot = {sizeof(pid_t), .is_permanent = true};
    if (!process->gil || process->threads.size <= FEW_THREADS)
        return;
    pid_t *last_holder = process_slot(process, &last_holder_slot);
    uint64_t state = memory_follow(process_memory(process), process->gil,
                                   process->interpreter.process.layout.gil_holder);
    struct thread *thread = registry_thread(process->registry, *last_holder);
    if (!thread || outside_thread_state(thread) != state) {
        thread = NULL;
        for (struct map_entry *entry = NULL;
             state && !thread && (entry = map_next(&process->threads, entry));)
            thread = outside_thread_state(entry->pointer) == state ? entry->pointer : NULL;
    }
    *last_holder = thread ? thread->tid : 0;
    if (!thread)
        return;
    thread->active_until_ns = MAX(thread->active_until_ns, now_ns + 1);
    late_polls_check_after_read(thread);
}

/* One of many threads that has just been woken may hold up the others, and has little to show. */
static bool has_hardly_run(const struct sampler *sampler, struct thread *thread, uint64_t now_ns)
{
    uint64_t period = sampler->options.period_ns;
    bool was_running = now_ns < polled(thread)->seen_running_ns + 2 * period;
    polled(thread)->seen_running_ns = now_ns;
    struct schedule schedule;
    return !was_running && sampler->registry->threads.size > FEW_THREADS && is_in_wait(thread) &&
           thread_read_schedule(thread, &schedule) &&
           schedule.run_ns - ledger_of(thread)->sampled.run_ns < period / 2;
}

/* Returns whether a thread has been asked to stop, and so may be waiting for pyweft. */
static bool poll_active_threads(struct poller *poller, uint64_t now_ns)
{
    size_t count = 0;
    bool is_any_stopping = false;
    vector_for_each(each, &poller->sampler.registry->threads) {
        struct thread *thread = *each;
        if (now_ns >= thread->active_until_ns + ACTIVE_NS) /* spares the slots of idle threads */
            continue;
        is_any_stopping |= tracee_of(thread)->is_interrupted;
        if (now_ns >= thread->active_until_ns || tracee_of(thread)->is_interrupted)
            continue;
        count++;
        /* New threads begin active, and may come in hundreds. */
        thread->active_until_ns = MIN(thread->active_until_ns, now_ns + activity_ns(poller));
        poll_thread(poller, thread, now_ns);
    }
    poller->active_threads = count;
    return is_any_stopping;
}

/* Sampling comes last, so that no thread stays stopped while waits are read. */
static void poll_threads(struct poller *poller, uint64_t now_ns,
                         void (*sample)(struct poller *, struct thread *, uint64_t now_ns))
{
    struct sampler *sampler = &poller->sampler;
    map_for_each(entry, &sampler->registry->processes)
        activate_gil_holder(entry->pointer, now_ns);
    poller->running.size = 0;
    bool is_any_stopping = poll_active_threads(poller, now_ns);
    round_continue(&sampler->round, sampler->tracker, now_ns, is_any_stopping, poll_thread, poller);
    survey_continue(sampler->tracker, now_ns);
    if (!is_any_stopping)
        lock_survey_continue(&sampler->outside, now_ns);

    /* By id, as sampling may bring news of threads that came or went. */
    vector_for_each(tid, &poller->running) {
        struct thread *thread = registry_thread(sampler->registry, *tid);
        if (!thread || tracee_of(thread)->is_interrupted || has_hardly_run(sampler, thread, now_ns))
            continue;
        uint64_t later_ns = clock_now();
        if (polled_waits_is_refused(thread)) { /* a stop would show nothing */
            sampler->outside.snapshot = (struct snapshot){0};
            poller->stack = (struct forecast){.stride = 1};
            poller->skips_tick = false;
            poller_record_running(poller, thread, false, later_ns);
        } else if (later_ns < now_ns + FRESH_POLL_NS || is_running(poller, thread, later_ns)) {
            sample(poller, thread, later_ns);
        }
    }
}

void poller_tick(struct poller *poller, uint64_t now_ns,
                 void (*sample)(struct poller *, struct thread *, uint64_t now_ns))
{
    struct sampler *sampler = &poller->sampler;
    if (now_ns < poller->next_tick_ns)
        return;
    if (!sampler->registry->is_paused)
        poll_threads(poller, now_ns, sample);
    poller->next_tick_ns =
        sampler_next_tick(sampler, poller->next_tick_ns, sampler->options.period_ns);
}

bool poller_wants_snapshot(struct poller *poller, struct thread *thread,
                           const struct registers *registers)
{
    struct budget trial = *budget_of(thread);
    poller->stack = trial.has_been_deep ? outside_foresee_stack(thread, registers,
                                                                poller->sampler.options.period_ns)
                                        : (struct forecast){.stride = 1};
    bool is_due = budget_admit(&trial, poller->stack, 1);
    /* The copy would be discarded, and made again at each tick while the thread lacks a CPU. */
    struct schedule schedule;
    poller->skips_tick = is_due && poller->stack.stride > 1 &&
                         thread_read_schedule(thread, &schedule) &&
                         !ledger_has_cpu_time(thread, &schedule);
    return is_due && !poller->skips_tick;
}

void poller_record_running(struct poller *poller, struct thread *thread, bool leaves_wait,
                           uint64_t now_ns)
{
    struct sampler *sampler = &poller->sampler;
    const struct snapshot *snapshot = &sampler->outside.snapshot;
    if (sampler->registry->is_paused) /* it was asked to stop before that */
        return;
    late_polls_check_after_read(thread);
    struct schedule schedule;
    bool has_counts = thread_read_schedule(thread, &schedule);
    poller->kernel_has_counts |= has_counts;
    if (!has_counts && poller->kernel_has_counts) /* it has never run, or has just ended */
        return;
    uint64_t read_ns = clock_now();
    /* It was asked to stop at its last poll, and cannot have been blocked since. */
    uint64_t stopped_ns = poller->is_tracer ? read_ns - ledger_of(thread)->polled_ns + 1 : 0;
    ledger_settle_running(thread, &schedule, stopped_ns, leaves_wait, read_ns);
    uint64_t tick_ns = poller->skips_tick ? 0
                                          : ledger_take_cpu_time(thread, &schedule,
                                                                 poller->is_tracer, leaves_wait);
    tick_ns += late_polls_take_share(thread, tick_ns);
    struct budget *budget = budget_of(thread);
    budget->has_been_deep |=
        budget_stride(snapshot->stacks[0].size + snapshot->stacks[1].size,
                      sampler->outside.walk_steps, sampler->options.period_ns) > 1;
    uint64_t nominal_ns = tick_ns ? budget_admit(budget, poller->stack, tick_ns) : 0;
    if (!nominal_ns) {
        late_polls_note_tick(thread, now_ns, NULL);
        return;
    }
    bool had_seen_unload = remap_has_seen_unload(thread->process);
    struct observation observation = outside_observe(&sampler->outside, thread, coarse_ns(now_ns));
    if (remap_has_seen_unload(thread->process) != had_seen_unload)
        return; /* The stack may be from either library. The thread's account keeps the time. */
    observation.ready_ns = ledger_take_ready_time(thread);
    cpu_account_write(thread, &observation, nominal_ns, budget->reserved_ns);
    ledger_write_ready(thread, coarse_ns(now_ns));
    late_polls_note_tick(thread, now_ns, &observation);
}

void poller_settle_ended(struct thread *thread)
{
    struct schedule schedule;
    uint64_t now_ns = clock_now();
    if (thread->process->registry->is_paused || !thread_read_schedule(thread, &schedule))
        return;
    late_polls_check(thread);
    /* A process may take long to give back its memory, and that is not the work of its last stack.
     */
    const struct ledger *ledger = ledger_of(thread);
    uint64_t limit_ns = MAX(ledger->settled.run_ns, ledger->sampled.run_ns) +
                        2 * thread_tracker(thread)->period_ns + EXIT_NS;
    if (thread->tid == thread->process->pid && schedule.run_ns > limit_ns) {
        now_ns = MAX(now_ns - (schedule.run_ns - limit_ns), ledger->polled_ns);
        schedule.run_ns = limit_ns;
    }
    if (ledger_is_waiting(thread))
        ledger_end_wait(thread, now_ns);
    ledger_settle_running(thread, &schedule, 0, false, now_ns);
}

void poller_flush(struct source *source, uint64_t now_ns)
{
    (void)now_ns;
    struct sampler *sampler = (struct sampler *)source;
    vector_for_each(thread, &sampler->registry->threads) {
        if (collection_of_wait_has_ended(*thread) && polled_waits_has_stayed(*thread))
            collection_disown_wait(*thread);
        write_wait_so_far(sampler->tracker, *thread);
    }
}

void poller_finish(struct source *source, bool has_run)
{
    struct poller *poller = (struct poller *)source;
    struct registry *registry = poller->sampler.registry;
    uint64_t now_ns = clock_now();
    if (!has_run || registry->is_paused)
        return;
    /* The counts of a live thread say how it has spent the time since its last sample. */
    vector_for_each(thread, &registry->threads) {
        struct schedule schedule;
        if (is_running(poller, *thread, now_ns) && thread_read_schedule(*thread, &schedule))
            ledger_settle_running(*thread, &schedule, 0, false, clock_now());
    }
    registry_finish_threads(registry, now_ns);
}

void poller_pause(struct source *source, bool is_paused)
{
    if (is_paused) {
        poller_finish(source, true);
        return;
    }
    uint64_t now_ns = clock_now();
    vector_for_each(thread, &((struct sampler *)source)->registry->threads) {
        ledger_open(*thread, now_ns);
        (*thread)->active_until_ns = now_ns + ACTIVE_NS;
    }
}

void poller_destroy(struct source *source)
{
    struct poller *poller = (struct poller *)source;
    outside_deinit(&poller->sampler.outside);
    vector_deinit(&poller->running);
    free(poller);
}

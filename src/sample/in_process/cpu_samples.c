#include "sample/in_process/cpu_samples.h"

#include "base/clock.h"
#include "sample/cpu_account.h"
#include "sample/faults.h"
#include "sample/poll/ledger.h"
#include "sample/poll/remap.h"
#include "sample/waits/blocked_thread.h"

enum {
    /* Past this much CPU time with no signal, the handler is gone or one system call is that long.
     */
    SILENCE_NS = 250 * NS_PER_MS,
    SILENCE_PERIODS = 3,
    /* A shorter start goes to the first samples, which are of the program's start too. */
    LONG_START_NS = 10 * NS_PER_MS,
    LONG_START_PERIODS = 4,
};

/* No sample is worth more, whatever a damaged record says. */
#define WEIGHT_LIMIT_NS (3600 * NS_PER_S)

struct cpu_samples {
    uint64_t last_ns;
    /* As of the last CPU sample. */
    uint64_t off_cpu_ns; /* its time, less the thread's CPU clock */
    uint64_t sleeps;
    unsigned running_polls; /* in a row */
};

static struct cpu_samples *samples_of(struct thread *thread)
{
    static const struct slot_type type = {.size = sizeof(struct cpu_samples)};
    return thread_slot(thread, &type);
}

/* The scheduler's count and the thread's CPU clock are the same number. */
static void count_clock(struct thread *thread, uint64_t cpu_ns)
{
    uint64_t *counted_ns = &ledger_of(thread)->sampled.run_ns;
    if (cpu_ns <= *counted_ns || cpu_ns - *counted_ns > WEIGHT_LIMIT_NS)
        return;
    cpu_account_add(thread, (int64_t)(cpu_ns - *counted_ns));
    *counted_ns = cpu_ns;
}

static void settle(struct thread *thread, struct schedule *schedule)
{
    thread_read_schedule(thread, schedule);
    ledger_settle_running(thread, schedule, 0, false, clock_now());
}

/* The thread ran at `time_ns`, so a wait that began before then is over. */
static void end_wait(struct thread *thread, uint64_t time_ns)
{
    uint64_t polled_ns = ledger_of(thread)->polled_ns;
    if (!is_in_wait(thread) || (ledger_is_waiting(thread) && time_ns < polled_ns))
        return;
    if (ledger_is_waiting(thread))
        ledger_end_wait(thread, time_ns);
    settle(thread, &(struct schedule){0});
}

/* A thread that has ended has no name in /proc any more. */
static void give_name(const struct linked_thread *linked, uint64_t now_ns)
{
    char name[THREAD_NAME_SIZE] = "";
    memcpy(name, linked->entry->name, sizeof name - 1);
    thread_identify(linked->thread, name, now_ns);
}

/*
 * Polls are rare for a thread that does not block, so the ledger cannot say between which two
 * samples it was preempted. But then all its time off the CPU is of that kind, unless a sleep has
 * fallen between two polls.
 */
static uint64_t ready_before(struct thread *thread, uint64_t time_ns,
                             const struct tick_record *tick)
{
    struct cpu_samples *samples = samples_of(thread);
    unsigned polls = ledger_of(thread)->samples_since_blocked;
    uint64_t off_cpu_ns = time_ns - MIN(time_ns, tick->cpu_ns);
    uint64_t absent_ns = off_cpu_ns - MIN(off_cpu_ns, samples->off_cpu_ns);
    uint64_t ready_ns = ledger_take_ready_time(thread);
    if (samples->running_polls >= CALM_POLLS && polls >= samples->running_polls)
        ready_ns = tick->sleeps == samples->sleeps ? absent_ns : 0;
    samples->off_cpu_ns = off_cpu_ns;
    samples->sleeps = tick->sleeps;
    samples->running_polls = polls;
    return ready_ns;
}

void cpu_samples_take(struct linked_thread *linked, const struct agent_record *record,
                      bool is_first)
{
    struct thread *thread = linked->thread;
    struct cpu_samples *samples = samples_of(thread);
    struct tick_record tick;
    if (!record->snapshot || record->size != sizeof tick || thread->process->registry->is_paused)
        return;
    memcpy(&tick, record->data, sizeof tick);
    uint64_t now_ns = clock_now();
    uint64_t time_ns = MIN(MAX(record->time_ns, MAX(samples->last_ns, thread->since_ns)), now_ns);
    samples->last_ns = time_ns;
    end_wait(thread, time_ns);
    if (!thread->id)
        give_name(linked, 0);

    remap_unwind_batch(thread_tracker(thread), thread, record->snapshot, is_first, now_ns);
    struct decoded decoded =
        tracker_decode(thread_tracker(thread), thread->process, record->snapshot);
    faults_write_touched(thread, &(struct touching_sample){time_ns, tick.touched, decoded.stack,
                                                           record->snapshot, tick.is_in_fault});
    if (!tick.nominal_ns)
        return;
    struct observation observation =
        observe(thread_tracker(thread), thread, record->snapshot, decoded, coarse_ns(time_ns));
    observation.sample.flags |= tick.is_in_fault ? SAMPLE_IN_FAULT : 0;
    observation.ready_ns = ready_before(thread, time_ns, &tick);
    count_clock(thread, tick.cpu_ns);
    struct mixed_sample mixed = {MIN(tick.nominal_ns, WEIGHT_LIMIT_NS),
                                 MIN(tick.reserved_ns, WEIGHT_LIMIT_NS), tick.missed_ns,
                                 tick.is_of_timer};
    cpu_account_write_mixed(thread, &observation, mixed);
    ledger_write_ready(thread, coarse_ns(time_ns));
}

bool cpu_samples_note_running(struct linked_thread *linked)
{
    struct thread *thread = linked->thread;
    uint64_t limit_ns = MAX(SILENCE_NS, SILENCE_PERIODS * thread_tracker(thread)->period_ns);
    uint64_t heard_ns = __atomic_load_n(&linked->entry->signal_cpu_ns, __ATOMIC_RELAXED);
    struct schedule schedule;
    settle(thread, &schedule);
    return schedule.run_ns < heard_ns + limit_ns;
}

void cpu_samples_begin(struct thread *thread, const struct thread_entry *entry)
{
    struct tracker *tracker = thread_tracker(thread);
    uint64_t *counted_ns = &ledger_of(thread)->sampled.run_ns;
    uint64_t before_ns = entry->start_cpu_ns - MIN(entry->start_cpu_ns, *counted_ns);
    if (before_ns < MAX(LONG_START_NS, LONG_START_PERIODS * tracker->period_ns) ||
        before_ns > WEIGHT_LIMIT_NS)
        return;
    if (!tracker->registry->is_paused)
        write_unsampled_run(tracker, thread, thread->since_ns, before_ns);
    *counted_ns = entry->start_cpu_ns;
}

uint64_t cpu_samples_end(struct linked_thread *linked)
{
    struct thread *thread = linked->thread;
    struct ledger *ledger = ledger_of(thread);
    uint64_t now_ns = clock_now();
    uint64_t end_ns = __atomic_load_n(&linked->entry->end_ns, __ATOMIC_ACQUIRE);
    uint64_t cpu_ns = MAX(linked->entry->end_cpu_ns, ledger->settled.run_ns);
    if (thread->process->registry->is_paused)
        return now_ns;
    count_clock(thread, cpu_ns);
    if (end_ns <= ledger->polled_ns || end_ns > now_ns)
        return now_ns;
    if (!thread->id || linked->entry->state == ENTRY_ENDED)
        give_name(linked, now_ns);
    /* Its counts have gone with it. It is taken to have been woken once more, and not preempted. */
    struct schedule last = {cpu_ns, ledger->settled.ready_ns, ledger->settled.switches + 1};
    if (ledger_is_waiting(thread) && linked->entry->state != ENTRY_ENDED)
        return end_ns; /* another thread has ended the process */
    if (ledger_is_waiting(thread))
        ledger_end_wait(thread, end_ns);
    ledger_settle_running(thread, &last, 0, false, end_ns);
    return end_ns;
}

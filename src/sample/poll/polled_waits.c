#include "sample/poll/polled_waits.h"

#include "base/clock.h"
#include "sample/poll/ledger.h"
#include "sample/poll/remap.h"
#include "sample/waits/blocked_thread.h"

enum {
    RAPID_SWITCH_NS = 50 * NS_PER_US, /* between context switches */
    RAPID_POLLS = 8,
    UNREAD_WAIT_LIMIT = 16,
    RESTART_SWITCHES = 2, /* from the end of a stop until the thread is back in its call */
};

struct polled_waits {
    struct schedule schedule; /* when its wait was read */
    uint64_t seen_ns, retry_ns;
    uint64_t unread;                       /* waits in a row that ended before they were read */
    uint64_t blocked_ns, blocked_switches; /* as of the last poll that found it blocked */
    uint64_t rapid_polls;                  /* in a row, that found it switching rapidly */
    bool is_refused;
    bool was_stopped; /* its wait was found by a stop, which made the call start again */
};

static struct polled_waits *waits_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct polled_waits), .is_permanent = true};
    return thread_slot(thread, &type);
}

/* A thread that has long been switching all the time is mostly gone before it has been read. */
static bool is_worth_reading(struct thread *thread, uint64_t now_ns)
{
    struct polled_waits *waits = waits_of(thread);
    struct schedule now;
    thread_read_schedule(thread, &now);
    bool switches_rapidly =
        now_ns - waits->blocked_ns < (now.switches - waits->blocked_switches) * RAPID_SWITCH_NS;
    waits->blocked_ns = now_ns;
    waits->blocked_switches = now.switches;
    waits->rapid_polls = switches_rapidly ? waits->rapid_polls + 1 : 0;
    return waits->rapid_polls < RAPID_POLLS || waits->rapid_polls % RAPID_POLLS == 0;
}

/* Were it counted as a new wait, its first part would stand for brief waits, however long it is. */
static bool is_restarted(struct thread *thread, const struct observation *wait,
                         const struct schedule *schedule)
{
    const struct polled_waits *waits = waits_of(thread);
    return waits->was_stopped && is_in_wait(thread) &&
           wait->sample.stack == history_of(thread)->wait.sample.stack &&
           schedule->switches <= waits->schedule.switches + RESTART_SWITCHES;
}

/*
 * If the thread moves while it is read, the time goes to the next wait that can be read. Only when
 * many in a row cannot is it recorded with no stack.
 */
static void begin_wait(struct outside *outside, struct thread *thread, long system_call,
                       struct wait_reading *reading)
{
    struct polled_waits *waits = waits_of(thread);
    ledger_of(thread)->samples_since_blocked = 0;
    if (!is_worth_reading(thread, clock_now())) {
        waits->unread = MAX(waits->unread, 1);
        return;
    }
    enum wait_result result = wait_read(outside, thread, reading);
    if (result != WAIT_READ)
        ledger_of(thread)->unread_call = system_call;
    if (result == WAIT_NONE || (result == WAIT_MOVED && ++waits->unread < UNREAD_WAIT_LIMIT))
        return;
    if (result == WAIT_MOVED) {
        thread_read_schedule(thread, &reading->schedule);
        reading->wait = observe_unknown_wait(outside->tracker, thread, clock_now());
    }
    if (result == WAIT_READ && is_restarted(thread, &reading->wait, &reading->schedule))
        ledger_resume_wait(thread, &reading->wait);
    else
        ledger_begin_wait(thread, &reading->schedule, &reading->wait, result == WAIT_MOVED);
    waits->was_stopped = false;
    waits->schedule = reading->schedule;
    waits->unread = 0;
    waits->seen_ns = clock_now();
    waits->retry_ns = wait_retry_ns(&reading->wait, waits->seen_ns, waits->seen_ns);
}

static void read_again(struct outside *outside, struct thread *thread, struct wait_reading *reading,
                       uint64_t now_ns)
{
    struct polled_waits *waits = waits_of(thread);
    struct observation *wait = &history_of(thread)->wait;
    reading->skips_descriptors = true; /* another thread may have closed them since */
    if (wait_read(outside, thread, reading) == WAIT_READ &&
        reading->schedule.switches == waits->schedule.switches) {
        reading->wait.sample.time_ns = wait->sample.time_ns;
        reading->wait.sample.weight_ns = wait->sample.weight_ns;
        reading->wait.ready_ns = wait->ready_ns;
        if (wait->sample.labels)
            reading->wait.sample.labels = wait->sample.labels;
        *wait = reading->wait;
    }
    waits->retry_ns = wait_retry_ns(wait, waits->seen_ns, now_ns);
}

bool polled_waits_poll(struct outside *outside, struct thread *thread, bool is_sampled_tracee,
                       uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    struct wait_reading reading = {.is_sampled_tracee = is_sampled_tracee};
    if (now_ns <= ledger->polled_ns)
        return false;
    if (ledger_is_waiting(thread)) {
        const struct polled_waits *waits = waits_of(thread);
        if (thread_has_not_run(thread, &waits->schedule)) {
            ledger_extend_wait(thread, now_ns);
            if (now_ns >= waits->retry_ns)
                read_again(outside, thread, &reading, now_ns);
            return false;
        }
        ledger_end_wait(thread, now_ns);
    }
    struct blocked_call call;
    enum thread_activity activity =
        thread->process->has_program ? thread_read_call(thread, &call) : ACTIVITY_UNKNOWN;
    bool is_refused = activity == ACTIVITY_UNKNOWN && thread->process->has_program &&
                      tracker_check_refusal(outside->tracker, thread->process);
    waits_of(thread)->is_refused = is_refused;
    if (is_refused)
        activity =
            thread_is_blocked(thread, is_sampled_tracee) ? ACTIVITY_BLOCKED : ACTIVITY_RUNNING;
    if (activity == ACTIVITY_BLOCKED) {
        begin_wait(outside, thread, is_refused ? -1 : call.number, &reading);
        ledger->long_run.is_on = false; /* even if the wait could not be read */
    }
    ledger->polled_ns = MAX(ledger->polled_ns, now_ns);
    return activity == ACTIVITY_RUNNING;
}

bool polled_waits_has_stayed(struct thread *thread)
{
    return ledger_is_waiting(thread) && thread_has_not_run(thread, &waits_of(thread)->schedule);
}

bool polled_waits_is_refused(struct thread *thread)
{
    return waits_of(thread)->is_refused;
}

bool polled_waits_want_snapshot(struct thread *thread)
{
    return !thread->process->registry->is_paused && waits_of(thread)->unread > 0 &&
           ledger_of(thread)->unplaced_ns >= (int64_t)thread_tracker(thread)->period_ns;
}

void polled_waits_record(struct outside *outside, struct thread *thread, long system_call)
{
    struct schedule schedule;
    thread_read_schedule(thread, &schedule);
    bool had_seen_unload = remap_has_seen_unload(thread->process);
    struct observation wait = outside_observe(outside, thread, clock_now());
    if (remap_has_seen_unload(thread->process) != had_seen_unload)
        return; /* The stack may be from either library, so the next wait is read instead. */
    observe_wait(outside->tracker, thread, &outside->snapshot, system_call, &wait);
    if (!is_restarted(thread, &wait, &schedule))
        ledger_begin_wait(thread, &schedule, &wait, true);
    struct polled_waits *waits = waits_of(thread);
    waits->schedule = schedule;
    waits->unread = 0;
    waits->was_stopped = true;
}

void polled_waits_skip(struct thread *thread)
{
    struct polled_waits *waits = waits_of(thread);
    struct schedule now;
    if (waits->was_stopped && thread_read_schedule(thread, &now) &&
        now.switches <= waits->schedule.switches + RESTART_SWITCHES)
        waits->schedule = now;
}

uint64_t polled_waits_ended_ns(struct thread *thread, uint64_t now_ns)
{
    /* Had it been on a CPU more than this once, it might have been in another wait. */
    const struct polled_waits *waits = waits_of(thread);
    struct schedule now;
    bool is_same = ledger_is_waiting(thread) && thread_read_schedule(thread, &now) &&
                   now.switches == waits->schedule.switches + 1;
    return is_same ? now_ns - waits->seen_ns : 0;
}

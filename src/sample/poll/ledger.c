#include "sample/poll/ledger.h"

#include "base/clock.h"
#include "sample/cpu_account.h"
#include "sample/waits/blocked_thread.h"
#include "target/proc/procfs.h"
#include "target/system_call.h"

enum {
    /* A thread that this many polls in a row find running is taken not to block. */
    RUNNING_STREAK = 64,
    /* Time spent ready is written in portions of this many periods, which keeps the file small. */
    READY_PERIODS = 2,
    /* Less of it in one run waits for a CPU sample, which is right on average. */
    LONG_READY_PERIODS = 4,
    FEW_SWITCHES = 4, /* between two waits; with more, there were others that no poll has found */
    /* For this many periods, a brief wait that a poll has found stands for those that none has. */
    BRIEF_WAIT_PERIODS = 200,
    /* After this many polls in a row find it running, its sleeps are worth counting. */
    LONG_RUN_POLLS = 16,
    /* A poll would have found one of the waits that add up to this many gaps between polls. */
    MISSABLE_GAPS = 8,
    COUNT_LAG_NS = 10 * NS_PER_MS, /* of a running thread's counts, at the slowest kernel tick */
    SKIPPED_WAKEUP_LIMIT = 64,
    UNREADABLE_WAIT_NS = 50000, /* from one switch to the next */
};

void ledger_open(struct thread *thread, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    *ledger = (struct ledger){.polled_ns = now_ns, .settled_ns = now_ns, .unread_call = -1};
    thread_read_schedule(thread, &ledger->settled);
    ledger->sampled = ledger->settled;
}

bool ledger_is_waiting(struct thread *thread)
{
    return is_in_wait(thread) && !ledger_of(thread)->wait_is_over;
}

static void write_as_ready(struct thread *thread, struct capture_sample like, uint64_t end_ns,
                           uint64_t weight_ns)
{
    /* This time includes wake-ups, and among several threads many of those are to take the GIL. */
    if (thread->process->threads.size > 1)
        like.flags &= ~(uint32_t)SAMPLE_HOLDS_GIL;
    write_estimate(thread_tracker(thread), sample_as_ready(like), end_ns, weight_ns);
}

void ledger_extend_wait(struct thread *thread, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    ledger->wait_is_long = true;
    history_of(thread)->wait.sample.weight_ns += now_ns - ledger->polled_ns;
    ledger->unplaced_ns -= (int64_t)(now_ns - ledger->polled_ns);
    ledger->polled_ns = now_ns;
    /* No wait that is as long as this one can have been missed. */
    const struct capture_sample *run = ledger->last_polled_run.thread
                                           ? &ledger->last_polled_run
                                           : &history_of(thread)->last_running;
    if (ledger->missed.ns && run->thread &&
        now_ns > history_of(thread)->wait.seen_ns + ledger->missed.longest_wait_ns) {
        write_as_ready(thread, *run, ledger->missed.until_ns, ledger->missed.ns);
        ledger->missed.ns = 0;
    }
}

void ledger_end_wait(struct thread *thread, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    ledger->wait_is_over = true;
    ledger->tail_limit_ns = now_ns - ledger->polled_ns;
}

void ledger_resume_wait(struct thread *thread, const struct observation *again)
{
    struct observation *wait = &history_of(thread)->wait;
    wait->sample.labels = again->sample.labels;
    wait->seen_ns = again->seen_ns;
    ledger_of(thread)->wait_is_over = false;
    ledger_extend_wait(thread, again->seen_ns);
}

static uint64_t unplaced(const struct ledger *ledger)
{
    return (uint64_t)MAX(ledger->unplaced_ns, 0);
}

static uint64_t withdraw(struct ledger *ledger, uint64_t limit_ns)
{
    uint64_t amount = MIN(unplaced(ledger), limit_ns);
    ledger->unplaced_ns -= (int64_t)amount;
    return amount;
}

static void finish_wait(struct ledger *ledger, struct thread *thread, uint64_t tail_ns)
{
    struct history *history = history_of(thread);
    struct capture_sample *wait = &history->wait.sample;
    if (!wait->thread)
        return;
    write_estimate_in_span(thread_tracker(thread), *wait, history->wait.seen_ns,
                           ledger->missed.until_ns, ledger->missed.ns);
    ledger->missed.ns = 0;
    wait->weight_ns += withdraw(ledger, tail_ns);
    write_wait_so_far(thread_tracker(thread), thread);
    history->last_waiting = *wait;
    if (!ledger->wait_is_long) {
        ledger->last_brief_wait = *wait;
        ledger->brief_seen_ns = history->wait.seen_ns;
    }
    ledger->wait_is_long = ledger->wait_is_over = false;
    wait->thread = 0;
}

/* What a thread is doing when its ledger is settled. */
enum finding {
    FOUND_BLOCKED,
    FOUND_WAKING,
    FOUND_RUNNING,
};

/* Brings the ledger up to `now_ns`, and finishes the last wait. Returns the switches since. */
static uint64_t settle(struct thread *thread, const struct schedule *schedule, uint64_t stopped_ns,
                       enum finding finding, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    struct schedule last = ledger->settled;
    if (schedule->switches && schedule->run_ns >= last.run_ns) {
        ledger->unplaced_ns +=
            (int64_t)(now_ns - ledger->settled_ns) - (int64_t)(schedule->run_ns - last.run_ns);
    } else { /* with no counts, all the time since the last poll goes to what this one finds */
        ledger->unplaced_ns = finding != FOUND_BLOCKED ? 0 : (int64_t)(now_ns - ledger->polled_ns);
        last = *schedule;
    }
    ledger->settled = *schedule;
    ledger->settled_ns = now_ns;

    /* The time that it takes to get a CPU after a wait is part of that wait. */
    uint64_t switches = schedule->switches - last.switches, stops = stopped_ns > 0;
    bool woke_once = is_in_wait(thread) && switches <= 1 + stops;
    uint64_t queued_ns = woke_once ? 0 : schedule->ready_ns - last.ready_ns;
    if (finding == FOUND_WAKING && is_in_wait(thread))
        ledger->tail_limit_ns += stopped_ns;
    else
        ledger->ready_ns += withdraw(ledger, MAX(stopped_ns, queued_ns));
    uint64_t share = unplaced(ledger) / (woke_once && finding != FOUND_BLOCKED ? 1 : 2);
    /* If other waits have followed, it ended halfway between the polls, on average. */
    finish_wait(ledger, thread,
                switches > 3 ? ledger->tail_limit_ns / 2 : MIN(share, ledger->tail_limit_ns));
    return switches;
}

/* Withdraws what has become unplaced since it was `since_ns`, but for `explained_ns`. */
static uint64_t withdraw_excess(struct ledger *ledger, uint64_t since_ns, uint64_t explained_ns)
{
    return withdraw(ledger, unplaced(ledger) - MIN(unplaced(ledger), since_ns + explained_ns));
}

/* Withdraws what was stolen from a long run, which is all that its sleeps cannot explain. */
static uint64_t withdraw_stolen(struct thread *thread, uint64_t known_sleeps, uint64_t explained_ns)
{
    struct ledger *ledger = ledger_of(thread);
    struct long_run *run = &ledger->long_run;
    if (!run->is_on ||
        unplaced(ledger) < run->unplaced_ns + explained_ns + thread_tracker(thread)->period_ns)
        return 0;
    uint64_t sleeps = procfs_count_sleeps(thread->tid);
    if (sleeps - run->sleeps <= known_sleeps)
        return withdraw_excess(ledger, run->unplaced_ns, explained_ns);
    uint64_t stolen_ns = withdraw_excess(ledger, run->first_unplaced_ns,
                                         explained_ns + MISSABLE_GAPS * ledger->longest_gap_ns);
    run->sleeps = sleeps;
    run->unplaced_ns = unplaced(ledger);
    return stolen_ns;
}

/*
 * What stands for waits that are too brief ever to be read: one that was read in the same system
 * call, or else the CPU sample between them.
 */
static struct capture_sample like_unreadable(struct thread *thread, const struct observation *wait,
                                             uint64_t *seen_ns)
{
    const struct ledger *ledger = ledger_of(thread);
    const struct capture_sample *running = &history_of(thread)->last_running;
    string_id call = capture_add_string(thread_tracker(thread)->writer,
                                        str_from(system_call_name(ledger->unread_call).text));
    if (ledger->last_brief_wait.thread && ledger->last_brief_wait.syscall == call)
        return ledger->last_brief_wait;
    *seen_ns = wait->seen_ns;
    if (wait->sample.syscall == call || !running->thread)
        return wait->sample;
    /* That stack need not be in the call, so it is not said to be. */
    return (struct capture_sample){
        .thread = running->thread, .stack = running->stack, .state = STATE_BLOCKED};
}

/*
 * A long wait for a CPU belongs to the run that has just ended, and the thread's next CPU sample
 * may be of something else. A run that has no sample is mostly the way out of the wait before it.
 * Returns how much of it came after the thread was last seen.
 */
static uint64_t write_ready_of_run(struct thread *thread, uint64_t end_ns)
{
    struct ledger *ledger = ledger_of(thread);
    const struct history *history = history_of(thread);
    uint64_t ready_ns = ledger->ready_ns - ledger->last_block.ready_ns;
    bool has_sample = history->last_running.time_ns > ledger->last_block.seen_ns;
    struct capture_sample like = has_sample ? history->last_running : history->last_waiting;
    if (ready_ns < LONG_READY_PERIODS * thread_tracker(thread)->period_ns || !like.thread ||
        (!has_sample && ledger->settled.switches > ledger->last_block.switches + FEW_SWITCHES))
        return 0;
    write_as_ready(thread, like, end_ns, ready_ns);
    ledger->ready_ns -= ready_ns;
    ledger->untaken_ready_ns -= MIN(ledger->untaken_ready_ns, ready_ns);
    return has_sample ? MIN(ready_ns, end_ns - MIN(end_ns, like.time_ns)) : ready_ns;
}

void ledger_begin_wait(struct thread *thread, const struct schedule *schedule,
                       const struct observation *wait, bool is_over)
{
    struct tracker *tracker = thread_tracker(thread);
    struct ledger *ledger = ledger_of(thread);
    uint64_t now_ns = wait->sample.time_ns;
    uint64_t elapsed_ns = now_ns - MIN(now_ns, ledger->settled_ns);
    uint64_t switches = settle(thread, schedule, 0, FOUND_BLOCKED, now_ns);
    ledger->samples_since_blocked = 0;
    uint64_t since_poll_ns = now_ns - MIN(now_ns, ledger->polled_ns);
    /* An agent may have sampled it since that poll. */
    uint64_t ran_ns = MAX(ledger->polled_ns, history_of(thread)->last_running.time_ns);
    uint64_t longest_ns = now_ns - MIN(now_ns, ran_ns);
    if (ledger->last_polled_run.thread)
        write_as_ready(thread, ledger->last_polled_run, now_ns - longest_ns,
                       withdraw_stolen(thread, 1, longest_ns));

    /*
     * More than it can have lasted belongs to waits that no poll has found. Those are brief, and
     * this one may be long, so it stands for them only if no brief one was found lately.
     */
    struct capture_sample brief = ledger->last_brief_wait;
    uint64_t seen_ns = ledger->brief_seen_ns;
    bool follows_others = (switches > 3 || unplaced(ledger) > longest_ns) && brief.thread &&
                          now_ns < brief.time_ns + BRIEF_WAIT_PERIODS * tracker->period_ns;
    if (switches > 3 && elapsed_ns < switches * UNREADABLE_WAIT_NS && ledger->unread_call >= 0) {
        ledger->last_brief_wait.thread = follows_others ? brief.thread : 0;
        brief = like_unreadable(thread, wait, &seen_ns);
        follows_others = true;
    }
    uint64_t head_ns = withdraw(ledger, follows_others ? longest_ns / 2 : longest_ns);
    if (follows_others)
        write_estimate_in_span(tracker, brief, seen_ns, now_ns - head_ns,
                               withdraw(ledger, UINT64_MAX));
    if (unplaced(ledger) >= tracker->period_ns) {
        ledger->missed.ns = withdraw(ledger, UINT64_MAX);
        ledger->missed.until_ns = now_ns - head_ns;
        ledger->missed.longest_wait_ns = MAX(ledger->longest_gap_ns, since_poll_ns);
    }
    ledger->longest_gap_ns = 0;
    head_ns += withdraw(ledger, UINT64_MAX);
    struct observation *current = &history_of(thread)->wait;
    *current = *wait;
    current->sample.time_ns = now_ns - head_ns;
    current->sample.weight_ns = head_ns;
    current->ready_ns = write_ready_of_run(thread, now_ns - head_ns);
    if (ledger->ready_ns > RUNNING_STREAK * tracker->period_ns)
        ledger_write_ready(thread, now_ns - head_ns);
    ledger->last_block.seen_ns = now_ns;
    ledger->last_block.switches = schedule->switches;
    ledger->last_block.ready_ns = ledger->ready_ns;
    ledger->polled_ns = now_ns;
    if (is_over)
        ledger_end_wait(thread, now_ns);
}

void ledger_settle_running(struct thread *thread, const struct schedule *schedule,
                           uint64_t stopped_ns, bool leaves_wait, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    uint64_t before_ns = ledger->ready_ns, earlier_ns = unplaced(ledger);
    bool has_new_counts = schedule->run_ns > ledger->settled.run_ns;
    ledger->longest_gap_ns = MAX(ledger->longest_gap_ns, now_ns - MIN(now_ns, ledger->polled_ns));
    uint64_t switches =
        settle(thread, schedule, stopped_ns, leaves_wait ? FOUND_WAKING : FOUND_RUNNING, now_ns);
    ledger->polled_ns = now_ns;
    ledger->samples_since_blocked = leaves_wait ? 0 : ledger->samples_since_blocked + 1;
    /* A stop brings the counts up to date. If it has not blocked, a hypervisor took the rest. */
    if (stopped_ns && ledger->samples_since_blocked > RUNNING_STREAK)
        ledger->ready_ns += withdraw(ledger, UINT64_MAX);
    else if (stopped_ns && switches <= 1 && !leaves_wait && unplaced(ledger) > earlier_ns)
        ledger->ready_ns += withdraw(ledger, unplaced(ledger) - earlier_ns);
    else if (!stopped_ns && ledger->samples_since_blocked == LONG_RUN_POLLS)
        ledger->long_run = (struct long_run){true, procfs_count_sleeps(thread->tid),
                                             unplaced(ledger), unplaced(ledger)};
    else if (ledger->samples_since_blocked > LONG_RUN_POLLS && has_new_counts)
        ledger->ready_ns += withdraw_stolen(thread, 0, COUNT_LAG_NS);
    ledger->last_polled_run = history_of(thread)->last_running;
    ledger->untaken_ready_ns += ledger->ready_ns - before_ns;
}

uint64_t ledger_take_ready_time(struct thread *thread)
{
    uint64_t ready_ns = ledger_of(thread)->untaken_ready_ns;
    ledger_of(thread)->untaken_ready_ns = 0;
    return ready_ns;
}

static void write_ready(struct ledger *ledger, struct thread *thread, uint64_t now_ns)
{
    const struct history *history = history_of(thread);
    struct capture_sample like = history->last_running.thread  ? history->last_running
                                 : history->wait.sample.thread ? history->wait.sample
                                                               : history->last_waiting;
    if (!like.thread)
        return;
    write_as_ready(thread, like, now_ns, ledger->ready_ns);
    ledger->ready_ns = ledger->last_block.ready_ns = 0;
}

void ledger_write_ready(struct thread *thread, uint64_t now_ns)
{
    struct ledger *ledger = ledger_of(thread);
    if (ledger->ready_ns >= READY_PERIODS * thread_tracker(thread)->period_ns)
        write_ready(ledger, thread, now_ns);
}

bool ledger_has_cpu_time(struct thread *thread, const struct schedule *schedule)
{
    const struct ledger *ledger = ledger_of(thread);
    uint64_t used_ns = coarse_ns(schedule->run_ns - ledger->sampled.run_ns);
    uint64_t queued_ns = schedule->ready_ns - ledger->sampled.ready_ns;
    uint64_t enough_ns = MIN(queued_ns, thread_tracker(thread)->period_ns * 3 / 4);
    return used_ns && (ledger->samples_since_blocked <= 1 || used_ns >= enough_ns);
}

/*
 * Whether a thread that has stopped at the end of a system call may only have been woken there.
 *
 * The last stop and this one account for up to two switches, but only for one sleep. Counting the
 * sleeps is dearer, so it is left out for a thread that has not blocked for long. One that has
 * hardly run since the last stop may have lacked a CPU, and still be leaving the same call.
 */
static bool may_be_waking(struct thread *thread, const struct schedule *schedule)
{
    struct ledger *ledger = ledger_of(thread);
    uint64_t sleeps =
        ledger->samples_since_blocked <= RUNNING_STREAK ? procfs_count_sleeps(thread->tid) : 0;
    bool has_slept = schedule->switches > ledger->sampled.switches + 2 ||
                     (ledger->stop_sleeps && sleeps > ledger->stop_sleeps + 1);
    bool has_hardly_run =
        schedule->run_ns - ledger->stop_run_ns < thread_tracker(thread)->period_ns / 8;
    ledger->sampled.switches = schedule->switches;
    ledger->stop_sleeps = sleeps;
    ledger->stop_run_ns = schedule->run_ns;
    return has_slept || has_hardly_run;
}

uint64_t ledger_take_cpu_time(struct thread *thread, const struct schedule *schedule,
                              bool is_stopped, bool leaves_wait)
{
    struct ledger *ledger = ledger_of(thread);
    uint64_t period_ns = thread_tracker(thread)->period_ns;
    if (!schedule->switches || schedule->run_ns < ledger->sampled.run_ns) {
        cpu_account_add(thread, (int64_t)period_ns);
        return period_ns;
    }
    bool is_waking = is_stopped && may_be_waking(thread, schedule);
    if (leaves_wait && is_waking && ++ledger->skipped_wakeups < SKIPPED_WAKEUP_LIMIT)
        return 0;
    if (!ledger_has_cpu_time(thread, schedule))
        return 0;
    uint64_t used_ns = coarse_ns(schedule->run_ns - ledger->sampled.run_ns);
    uint64_t queued_ns = schedule->ready_ns - ledger->sampled.ready_ns;
    ledger->sampled.run_ns += used_ns; /* the rest goes to the next */
    ledger->sampled.ready_ns = schedule->ready_ns;
    ledger->skipped_wakeups = 0;
    cpu_account_add(thread, (int64_t)used_ns);
    if (ledger->samples_since_blocked > 1)
        return used_ns;
    /*
     * After a wait, the time since the last sample was mostly used in other bursts. So this sample
     * stands for a tick, or for the part of one in which a runnable thread has a CPU.
     */
    double share = (double)used_ns / (double)(used_ns + queued_ns);
    return coarse_ns((uint64_t)((double)period_ns * share)) + COARSE_NS;
}

/* The counts of a thread that has ended are gone, so it is taken to have gone on as last seen. */
static void close_ledger(void *state, struct thread *thread, uint64_t now_ns)
{
    struct ledger *ledger = state;
    struct tracker *tracker = thread_tracker(thread);
    struct history *history = history_of(thread);
    if (ledger_is_waiting(thread) && now_ns > ledger->polled_ns)
        ledger_extend_wait(thread, now_ns);
    if (is_in_wait(thread) && ledger->wait_is_over)
        history->wait.sample.weight_ns += ledger->tail_limit_ns / 2;
    finish_wait(ledger, thread, 0);

    /* The account's slot is the younger one, so it is finished after this. */
    if (ledger->settled.run_ns > ledger->sampled.run_ns)
        cpu_account_add(thread, (int64_t)(ledger->settled.run_ns - ledger->sampled.run_ns));
    if (unplaced(ledger) >= tracker->period_ns && history->last_waiting.thread)
        write_estimate(tracker, history->last_waiting, now_ns, withdraw(ledger, UINT64_MAX));
    if (history->last_running.thread) /* no poll has found it blocked */
        ledger->ready_ns += withdraw(ledger, UINT64_MAX);
    if (ledger->ready_ns >= tracker->period_ns)
        write_ready(ledger, thread, now_ns);
}

static void init_ledger(void *state, struct thread *thread)
{
    struct ledger *ledger = state;
    ledger->polled_ns = ledger->settled_ns = thread->since_ns;
    ledger->unread_call = -1;
}

static void rotate_ledger(void *state, struct thread *thread, struct capture_copy *copy)
{
    struct ledger *ledger = state;
    sample_rotate(&ledger->last_brief_wait, thread, copy);
    sample_rotate(&ledger->last_polled_run, thread, copy);
}

struct ledger *ledger_of(struct thread *thread)
{
    static const struct slot_type type = {sizeof(struct ledger), init_ledger, close_ledger,
                                          .rotate = rotate_ledger};
    return thread_slot(thread, &type);
}

#include "sample/poll/late_polls.h"

#include "base/clock.h"
#include "sample/cpu_account.h"
#include "sample/poll/ledger.h"
#include "sample/waits/blocked_thread.h"

enum {
    /* A poll is late once both of these have passed. */
    LATE_NS = 10 * NS_PER_MS,
    LATE_PERIODS = 4,
};

struct late_polls {
    struct observation last; /* of this run; its `thread` is 0 if there is none */
    uint64_t seen_ns;        /* 0 while no poll is due */
    /* The part of the last gap that has yet to be placed. */
    struct observation before_gap;
    uint64_t unplaced_ns, gap_end_ns;
};

static void write_unplaced(struct late_polls *late, struct thread *thread)
{
    write_estimate(thread_tracker(thread), late->before_gap.sample, late->gap_end_ns,
                   late->unplaced_ns);
    task_run_add_estimate(thread, &late->before_gap.task, &late->before_gap.sample,
                          late->unplaced_ns);
    late->unplaced_ns = 0;
}

static void end_run(void *state, struct thread *thread, uint64_t now_ns)
{
    (void)now_ns;
    struct late_polls *late = state;
    write_unplaced(late, thread);
    late->seen_ns = late->last.sample.thread = 0;
}

static const struct slot_type late_slot = {sizeof(struct late_polls), .finish = end_run};

void late_polls_note_tick(struct thread *thread, uint64_t seen_ns,
                          const struct observation *written)
{
    struct late_polls *late = thread_slot(thread, &late_slot);
    if (written)
        late->last = *written;
    late->seen_ns = late->last.sample.thread ? seen_ns : 0;
}

static void share_gap(struct late_polls *late, struct thread *thread, uint64_t start_ns,
                      uint64_t away_ns, uint64_t half_ns)
{
    write_unplaced(late, thread);
    late->before_gap = late->last;
    late->unplaced_ns = half_ns;
    late->gap_end_ns = coarse_ns(start_ns + away_ns * 3 / 4);

    struct observation earlier = late->last;
    earlier.sample.time_ns = coarse_ns(start_ns + away_ns / 4);
    earlier.sample.weight_ns = half_ns;
    earlier.sample.flags |= SAMPLE_ESTIMATED;
    earlier.ready_ns = 0;
    observation_write(thread_tracker(thread), thread, &earlier);
    history_of(thread)->last_running = late->last.sample;
}

void late_polls_check(struct thread *thread)
{
    struct late_polls *late = slots_find(&thread->slots, &late_slot);
    if (!late || !late->seen_ns)
        return;
    if (late->last.sample.time_ns != history_of(thread)->last_running.time_ns) {
        end_run(late, thread, 0); /* an agent has taken over */
        return;
    }
    uint64_t period_ns = thread_tracker(thread)->period_ns, start_ns = late->seen_ns;
    uint64_t limit_ns = MAX(LATE_NS, LATE_PERIODS * period_ns);
    late->seen_ns = clock_now();
    uint64_t away_ns = late->seen_ns - start_ns;
    struct schedule schedule;
    if (away_ns < limit_ns || !thread_read_schedule(thread, &schedule))
        return;
    uint64_t *counted_ns = &ledger_of(thread)->sampled.run_ns;
    uint64_t used_ns = MIN(schedule.run_ns - MIN(schedule.run_ns, *counted_ns), away_ns);
    if (used_ns < limit_ns)
        return;
    uint64_t half_ns = coarse_ns((used_ns - period_ns) / 2);
    *counted_ns += 2 * half_ns;
    share_gap(late, thread, start_ns, away_ns, half_ns);
}

void late_polls_check_after_read(struct thread *thread)
{
    struct late_polls *late = slots_find(&thread->slots, &late_slot);
    struct blocked_call call;
    if (!late || !late->seen_ns || clock_now() < late->seen_ns + LATE_NS)
        return;
    if (thread_read_call(thread, &call) == ACTIVITY_RUNNING)
        late->seen_ns = clock_now();
    else
        late_polls_check(thread);
}

void late_polls_await_stop(struct thread *thread)
{
    ((struct late_polls *)thread_slot(thread, &late_slot))->seen_ns = 0;
}

uint64_t late_polls_take_share(struct thread *thread, uint64_t tick_ns)
{
    struct late_polls *late = thread_slot(thread, &late_slot);
    uint64_t share_ns = MIN(late->unplaced_ns, tick_ns);
    late->unplaced_ns -= share_ns;
    cpu_account_add(thread, (int64_t)share_ns);
    return share_ns;
}

void late_polls_end_run(struct thread *thread)
{
    struct late_polls *late = slots_find(&thread->slots, &late_slot);
    if (late)
        end_run(late, thread, 0);
}

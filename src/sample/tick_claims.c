#include "sample/tick_claims.h"

#include "base/clock.h"

enum {
    SHORT_THREAD_TICKS = 8,
    SHORT_LIFE_NS = 100 * NS_PER_MS, /* a thread that lives longer keeps its own total */
    KEPT_TICKS = 3,                  /* so much missed time waits for the ticks to come */
    EXTRA_TICKS = 2,                 /* a tick gets at most this much more than its worth */
    UNFOUND_TICKS = 8, /* that the ticks miss this much of short threads is no longer chance */
    SHARES_OF_A_TICK = 4,
    CUT_LIMIT = 64,
    RECENT_LIMIT = 16,
};

static void push_latest(claim_list *list, struct claim claim, size_t limit)
{
    if (list->size == limit)
        memmove(list->data, list->data + 1, --list->size * sizeof *list->data);
    vector_push(list, claim);
}

static void pay(struct claim *claim, struct thread *thread, uint64_t limit_ns,
                uint64_t *available_ns)
{
    uint64_t ns = MIN(MIN(claim->ns, limit_ns), *available_ns);
    write_estimate(thread_tracker(thread), claim->sample, claim->sample.time_ns, ns);
    if (claim->sample.thread == thread->id)
        task_run_add_estimate(thread, &claim->task, &claim->sample, ns);
    *available_ns -= ns;
    claim->ns -= ns;
}

/* That order keeps the capture close to the order of time. */
static void pay_latest_first(claim_list *list, struct thread *thread, uint64_t *available_ns)
{
    while (list->size && *available_ns) {
        pay(vector_last(list), thread, UINT64_MAX, available_ns);
        list->size -= !vector_last(list)->ns;
    }
}

static void pay_evenly(claim_list *list, struct thread *thread, uint64_t *available_ns)
{
    while (list->size && *available_ns) {
        struct claim *largest = list->data;
        vector_for_each(claim, list) {
            if (claim->ns >= largest->ns)
                largest = claim;
        }
        if (!largest->ns)
            return;
        pay(largest, thread, thread_tracker(thread)->mixed_tick_ns / SHARES_OF_A_TICK,
            available_ns);
    }
}

void tick_claims_deinit(struct tick_claims *claims)
{
    vector_deinit(&claims->cut);
    vector_deinit(&claims->ticks);
    vector_deinit(&claims->after_misses);
}

uint64_t tick_claims_meet(struct tick_claims *claims, struct thread *thread,
                          struct mixed_sample mixed, uint64_t spare_ns)
{
    const struct tracker *tracker = thread_tracker(thread);
    uint64_t missed_ns = claims->missed_ns + mixed.missed_ns;
    missed_ns = MIN(missed_ns - (mixed.is_tick ? MIN(missed_ns, mixed.nominal_ns) : 0), spare_ns);
    uint64_t left_ns = missed_ns;
    if (left_ns >= tracker->period_ns / 2)
        pay_latest_first(&claims->cut, thread, &left_ns);
    claims->missed_ns = MIN(left_ns, KEPT_TICKS * tracker->mixed_tick_ns);
    left_ns -= claims->missed_ns;
    if (left_ns >= tracker->period_ns / 2)
        pay_evenly(&claims->ticks, thread, &left_ns);
    return missed_ns - claims->missed_ns - left_ns;
}

void tick_claims_note(struct tick_claims *claims, struct thread *thread, struct mixed_sample mixed,
                      const struct observation *written)
{
    const struct tracker *tracker = thread_tracker(thread);
    const struct capture_sample *sample = &written->sample;
    if (sample->weight_ns < mixed.nominal_ns)
        push_latest(&claims->cut,
                    (struct claim){*sample, written->task, mixed.nominal_ns - sample->weight_ns},
                    CUT_LIMIT);
    /* A tick that is worth more has found a long stay in the kernel, and has all of it. */
    if (mixed.is_tick && mixed.nominal_ns <= tracker->mixed_tick_ns)
        push_latest(&claims->ticks,
                    (struct claim){*sample, written->task, EXTRA_TICKS * tracker->mixed_tick_ns},
                    RECENT_LIMIT);
    if (!mixed.is_tick && mixed.missed_ns >= tracker->period_ns / 2)
        push_latest(&claims->after_misses, (struct claim){*sample, written->task, mixed.missed_ns},
                    RECENT_LIMIT);
}

static void deinit_shared(void *state)
{
    tick_claims_deinit(state);
}

/* Adds a short thread's claims to those of the ones that have ended before. */
static struct tick_claims *share(const struct tick_claims *claims, const struct tracker *tracker)
{
    static const struct slot_type type = {sizeof(struct tick_claims), .deinit = deinit_shared};
    struct tick_claims *shared = registry_slot(tracker->registry, &type);
    vector_for_each(claim, &claims->cut)
        push_latest(&shared->cut, *claim, CUT_LIMIT);
    vector_for_each(claim, &claims->ticks)
        push_latest(&shared->ticks, *claim, RECENT_LIMIT);
    shared->missed_ns -= MIN(shared->missed_ns, claims->ticks.size * tracker->mixed_tick_ns);
    return shared;
}

uint64_t tick_claims_finish(struct tick_claims *claims, struct thread *thread, uint64_t ran_ns,
                            uint64_t now_ns, uint64_t *left_ns, uint64_t *unsampled_ns)
{
    const struct tracker *tracker = thread_tracker(thread);
    struct tick_claims *creditors = claims;
    if (ran_ns < SHORT_THREAD_TICKS * tracker->mixed_tick_ns) {
        if (now_ns < thread->since_ns + SHORT_LIFE_NS)
            creditors = share(claims, tracker);
        pay_latest_first(&creditors->cut, thread, left_ns);
        if (creditors != claims)
            pay_latest_first(&creditors->cut, thread, unsampled_ns);
    }
    uint64_t missed_ns = MIN(claims->missed_ns, *left_ns);
    *left_ns -= missed_ns;
    pay_evenly(&creditors->ticks, thread, &missed_ns);
    /* On a busy CPU, each short thread can start just after one tick and end before the next. */
    uint64_t unfound_limit_ns = UNFOUND_TICKS * tracker->mixed_tick_ns;
    if (creditors != claims) {
        creditors->missed_ns = MIN(creditors->missed_ns + missed_ns, 2 * unfound_limit_ns);
        if (creditors->missed_ns > unfound_limit_ns) {
            uint64_t gap_ns = missed_ns + *left_ns;
            *left_ns = 0;
            return gap_ns;
        }
    }
    /* No tick says where it was spent. These are closer to it than the last sample is. */
    pay_latest_first(&claims->after_misses, thread, &missed_ns);
    *left_ns += missed_ns;
    return 0;
}

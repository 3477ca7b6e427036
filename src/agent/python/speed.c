#include "agent/python/speed.h"

#include "agent/stack.h"

enum {
    WARMING_TURNS = 4,
    TIMED_TURNS = 128,
    /* Less than the ring's stride, since the hooks' fast paths are left only at those. */
    PROBE_INTERVAL = 48 << 10,
    CHANGE_SHARE = 12, /* a change by less than one part in this many is not reported */
    /* It is repeated after this many probes, since a pause or --last may have dropped it. */
    REPEAT_PROBES = 16,
    PERCENT_LIMIT = 400,
};

static uint64_t reference_ticks;

/* It cannot fail, allocate or run Python code, and it slows down about as much as the hooks do. */
static void run_turns(int turns)
{
    for (int i = 0; i < turns; i++)
        python.api.exception_matches(*python.api.keyboard_interrupt, *python.api.base_exception);
}

uint64_t speed_probe(void)
{
    run_turns(WARMING_TURNS);
    uint64_t start = trace_ticks();
    run_turns(TIMED_TURNS);
    return trace_ticks() - start ?: 1;
}

void speed_set_reference(uint64_t probe_ticks)
{
    reference_ticks = probe_ticks;
}

void speed_check_now(struct agent_thread *thread)
{
    struct ring_speed *speed = &thread->ring.speed;
    bool is_first = !speed->next_head;
    speed->next_head = thread->ring.head + PROBE_INTERVAL;
    /* Native hooks may have been put into the probe's function. */
    if (is_first || !reference_ticks || thread->ring.is_scratch ||
        agent.settings.options & TRACE_PATCH)
        return;
    /* An interrupt only ever adds time, and hardly ever to two probes in a row. */
    bool was_calling_out = thread->is_calling_out;
    thread->is_calling_out = true; /* the interpreter may be built with -pg */
    uint64_t ticks = speed_probe(), earlier = speed->probe_ticks;
    thread->is_calling_out = was_calling_out;
    speed->probe_ticks = ticks;
    uint64_t percent = 100 * (earlier < ticks ? earlier : ticks) / reference_ticks;
    uint64_t change =
        percent > speed->percent ? percent - speed->percent : speed->percent - percent;
    bool is_due = ++speed->probes % REPEAT_PROBES == 0 || change * CHANGE_SHARE > speed->percent;
    if (!is_due || percent > PERCENT_LIMIT)
        return;
    struct trace_event event = {.numbers = {(int64_t)percent}};
    struct trace_record record = {trace_ticks(), EVENT_OF_SPEED, TRACE_EVENT, 0, sizeof event};
    if (ring_put(thread, record, &event))
        speed->percent = percent;
}

#include "analysis/time/tracer_cost.h"

#include "abi/search.h"

void tracer_cost_init(struct tracer_cost *cost, const struct view *view, thread_id thread,
                      const struct event_list *events)
{
    const struct capture *capture = view->capture;
    const struct cost_change *changes = events->cost_changes.data;
    size_t count = events->cost_changes.size;
    *cost = (struct tracer_cost){
        .view = view,
        .stated_costs = &capture->processes.data[capture->threads.data[thread].process].costs,
        .next_change = partition_point(i, count, changes[i].thread < thread),
        .end_change = partition_point(i, count, changes[i].thread <= thread),
        .shares = xcalloc(capture->frames.size, sizeof *cost->shares),
        .events = events,
        .next_event = events->starts[thread],
        .end_event = events->starts[thread + 1],
    };
    cost->costs = *cost->stated_costs;
    call_reader_init(&cost->reader, capture, thread);
    vector_push(&cost->open, (struct debtor){0});
}

void tracer_cost_deinit(struct tracer_cost *cost)
{
    call_reader_deinit(&cost->reader);
    vector_deinit(&cost->open);
    vector_deinit(&cost->waiting);
    free(cost->shares);
}

/* No hook runs during a wait or a collection. One that starts inside another is a part of that. */
static void take_event(struct tracer_cost *cost, const struct capture_event *event,
                       uint64_t until_ns)
{
    const struct capture *capture = cost->view->capture;
    bool is_ring_full = event_is(capture, event->name, EVENT_RING_FULL);
    bool is_wait = is_ring_full || event_is(capture, event->name, EVENT_SCHEDULE);
    bool is_collection = event_is(capture, event->name, EVENT_GC) &&
                         !event_value(capture, event, FIELD_ESTIMATED, false);
    if (!(is_wait || is_collection) || event->time_ns < cost->now_ns)
        return;
    vector_push(&cost->waiting, tracer_cost_run(cost, event->time_ns));
    if (is_collection && event->duration_ns > until_ns - event->time_ns)
        return; /* it calls a finalizer, and pays for that */
    uint64_t ns = MIN(event->duration_ns, until_ns - event->time_ns), charged_ns = 0;
    if (is_ring_full) {
        charged_ns = ns;
    } else if (event_value(capture, event, FIELD_PREEMPTED, false)) {
        /* On a busy machine the hooks cause their share of the preemptions too. */
        struct hook_share share = cost->shares[vector_last(&cost->open)->frame];
        double part = (double)share.hooks_ns / (double)MAX(share.running_ns, 1);
        charged_ns = part < 1 ? (uint64_t)(part * (double)ns) : ns;
    }
    vector_push(&cost->waiting, (struct charge){cost->now_ns, charged_ns, cost->sum_ns});
    cost->sum_ns += charged_ns;
    cost->now_ns += ns;
}

void tracer_cost_take_events(struct tracer_cost *cost, uint64_t until_ns)
{
    cost->current = (struct charge){cost->now_ns, 0, cost->sum_ns};
    for (; cost->next_event < cost->end_event; cost->next_event++) {
        struct capture_event event;
        event_list_get(cost->events, cost->next_event, &event);
        cost->next_event_ns = event.time_ns;
        if (event.time_ns >= until_ns)
            break;
        take_event(cost, &event, until_ns);
    }
    if (cost->next_event == cost->end_event)
        cost->next_event_ns = UINT64_MAX;
}

static uint32_t scaled(uint32_t ns, const struct cost_change *change)
{
    return (uint32_t)(((uint64_t)ns * change->percent + 50) / 100);
}

void tracer_cost_take_changes(struct tracer_cost *cost, uint64_t until_ns)
{
    static const enum callee_kind kinds[] = {CALLEE_PYTHON, CALLEE_C_CALLABLE};
    for (; cost->next_change < cost->end_change; cost->next_change++) {
        const struct cost_change *change = &cost->events->cost_changes.data[cost->next_change];
        cost->next_change_ns = change->time_ns;
        if (change->time_ns >= until_ns)
            return;
        for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
            struct capture_call_cost stated = cost->stated_costs->calls[kinds[i]];
            cost->costs.calls[kinds[i]] = (struct capture_call_cost){
                scaled(stated.inside_ns, change), scaled(stated.outside_ns, change)};
        }
        cost->costs.line_ns = scaled(cost->stated_costs->line_ns, change);
    }
    cost->next_change_ns = UINT64_MAX;
}

static void read_up_to(struct tracer_cost *cost, uint64_t time_ns)
{
    for (struct call_record record; cost->now_ns < time_ns && tracer_cost_read(cost, &record);)
        continue;
}

static void begin_charges(struct tracer_cost *cost, uint64_t time_ns)
{
    while (cost->next_waiting < cost->waiting.size &&
           cost->waiting.data[cost->next_waiting].start_ns <= time_ns)
        cost->current = cost->waiting.data[cost->next_waiting++];
}

uint64_t tracer_cost_seek(struct tracer_cost *cost, uint64_t time_ns)
{
    read_up_to(cost, time_ns);
    begin_charges(cost, time_ns);
    const struct charge *charge = &cost->current;
    return charge->before_ns + MIN(time_ns - MIN(charge->start_ns, time_ns), charge->ns);
}

uint64_t tracer_cost_next_start(struct tracer_cost *cost, uint64_t from_ns, uint64_t to_ns)
{
    read_up_to(cost, to_ns);
    begin_charges(cost, from_ns);
    if (cost->next_waiting == cost->waiting.size)
        return to_ns;
    return MIN(cost->waiting.data[cost->next_waiting].start_ns, to_ns);
}

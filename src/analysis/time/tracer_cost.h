/*
 * How much of one thread's time was the tracer's own, up to any moment. That does not depend on
 * what a view shows, so the parts of a trace add up to the whole, however it is divided.
 *
 * Each call owes what the agent has measured for its kind, and for each of its recorded lines, at
 * the CPU's speed of that moment. It pays from the start of its next stretch of running time, and
 * goes on in later ones if that is too short. A wait for room in the ring is all the tracer's, and
 * so is a share of each preemption.
 */
#pragma once

#include "analysis/time/event_list.h"
#include "analysis/view.h"
#include "capture/read/plain_calls.h"

/* A stretch of time that is all the tracer's. */
struct charge {
    uint64_t start_ns, ns;
    uint64_t before_ns; /* the sum of all earlier ones */
};

struct debtor {
    uint64_t debt_ns;
    frame_id frame;
    uint32_t inside_ns;
};

struct tracer_cost {
    const struct view *view;
    const struct capture_costs *stated_costs; /* the process's */
    struct capture_costs costs;               /* at the present speed */
    size_t next_change, end_change;           /* of the events' `cost_changes` */
    uint64_t next_change_ns;
    struct call_reader reader;
    VECTOR(struct debtor) open; /* the first stands for the thread */
    struct hook_share {
        uint64_t running_ns, hooks_ns;
    } * shares; /* by frame: its self time on a CPU so far, and the tracer's part of that */

    const struct event_list *events;
    size_t next_event, end_event;
    uint64_t next_event_ns; /* no event starts before it */

    uint64_t now_ns, sum_ns;       /* at the last record */
    struct charge current;         /* the last that has begun by the time last asked for */
    VECTOR(struct charge) waiting; /* those after it, up to the last record */
    size_t next_waiting;
};

void tracer_cost_init(struct tracer_cost *cost, const struct view *view, thread_id thread,
                      const struct event_list *events);
void tracer_cost_deinit(struct tracer_cost *cost);

/* For the functions below. */
void tracer_cost_take_events(struct tracer_cost *cost, uint64_t until_ns);
void tracer_cost_take_changes(struct tracer_cost *cost, uint64_t until_ns);
uint64_t tracer_cost_seek(struct tracer_cost *cost, uint64_t time_ns);

/* Returns how much of this running time goes to its debt. */
static inline uint64_t debtor_run(struct debtor *debtor, struct hook_share *shares, uint64_t ns)
{
    uint64_t paid_ns = MIN(debtor->debt_ns, ns);
    debtor->debt_ns -= paid_ns;
    shares[debtor->frame].running_ns += ns;
    shares[debtor->frame].hooks_ns += paid_ns;
    return paid_ns;
}

/* A call's cost is better known than how it divides between the callee and the caller. */
static inline void debtor_return(struct debtor *callee)
{
    callee[-1].debt_ns += MIN(callee->debt_ns, callee->inside_ns);
}

static inline struct charge tracer_cost_run(struct tracer_cost *cost, uint64_t until_ns)
{
    uint64_t paid_ns = debtor_run(vector_last(&cost->open), cost->shares, until_ns - cost->now_ns);
    struct charge charge = {cost->now_ns, paid_ns, cost->sum_ns};
    cost->sum_ns += charge.ns;
    cost->now_ns = until_ns;
    return charge;
}

/*
 * Reads the next entry, exit or line; false at the end. Whoever wants every record can take them
 * from here, and so have them decoded only once.
 */
static inline __attribute__((always_inline)) bool tracer_cost_read(struct tracer_cost *cost,
                                                                   struct call_record *record)
{
    do {
        if (!call_reader_next(&cost->reader, record))
            return false;
    } while (record->kind == CALL_LOST);
    if (record->time_ns > cost->next_change_ns)
        tracer_cost_take_changes(cost, record->time_ns);
    struct capture_call_cost price = {0};
    if (record->kind == CALL_ENTRY)
        price = cost->costs.calls[cost->view->callees[record->frame].kind];
    cost->waiting.size = cost->next_waiting = 0;
    if (record->time_ns > cost->next_event_ns)
        tracer_cost_take_events(cost, record->time_ns);
    vector_last(&cost->open)->debt_ns += price.outside_ns;
    struct charge charge = tracer_cost_run(cost, record->time_ns);
    if (cost->waiting.size)
        vector_push(&cost->waiting, charge);
    else
        cost->current = charge;

    if (record->kind == CALL_ENTRY)
        vector_push(&cost->open, (struct debtor){price.inside_ns, record->frame, price.inside_ns});
    else if (record->kind == CALL_EXIT)
        debtor_return(&cost->open.data[--cost->open.size]);
    else
        vector_last(&cost->open)->debt_ns += cost->costs.line_ns;
    return true;
}

/* May follow tracer_cost_read, to do the same for plain calls among which no event starts. */
struct plain_costs {
    struct plain_calls calls;
    struct debtor *top;
    uint64_t sum_ns; /* up to the last record */
};

static inline struct plain_costs plain_costs_begin(struct tracer_cost *cost, uint64_t until_ns)
{
    vector_reserve(&cost->open, cost->open.size + PLAIN_RUN_LIMIT);
    until_ns = MIN(until_ns, MIN(cost->next_event_ns, cost->next_change_ns));
    return (struct plain_costs){plain_calls_begin(&cost->reader, until_ns),
                                vector_last(&cost->open), cost->sum_ns};
}

static inline __attribute__((always_inline)) bool
plain_costs_next(struct plain_costs *run, struct tracer_cost *cost, frame_id *frame)
{
    uint64_t before_ns = run->calls.time_ns;
    if (!plain_calls_next(&run->calls, &cost->reader, frame))
        return false;
    if (*frame) {
        struct capture_call_cost price = cost->costs.calls[cost->view->callees[*frame].kind];
        run->top->debt_ns += price.outside_ns;
        run->sum_ns += debtor_run(run->top, cost->shares, run->calls.time_ns - before_ns);
        *++run->top = (struct debtor){price.inside_ns, *frame, price.inside_ns};
    } else {
        run->sum_ns += debtor_run(run->top, cost->shares, run->calls.time_ns - before_ns);
        debtor_return(run->top--);
    }
    return true;
}

static inline void plain_costs_end(const struct plain_costs *run, struct tracer_cost *cost)
{
    cost->now_ns = run->calls.time_ns;
    cost->sum_ns = run->sum_ns;
    cost->open.size = (size_t)(run->top - cost->open.data) + 1;
    plain_calls_end(&run->calls, &cost->reader);
}

/* The times that these two are asked about must not fall. */

static inline uint64_t tracer_cost_until(struct tracer_cost *cost, uint64_t time_ns)
{
    return time_ns == cost->now_ns ? cost->sum_ns : tracer_cost_seek(cost, time_ns);
}

/*
 * Where a stretch that starts at `from_ns` must end, at the latest at `to_ns`, for its cost to lie
 * at its start. Records between the two are passed over.
 */
uint64_t tracer_cost_next_start(struct tracer_cost *cost, uint64_t from_ns, uint64_t to_ns);

/*
 * The one pass over what a view adds up, whatever its measure:
 *
 *     cleanup(value_pass_deinit) struct value_pass pass;
 *     value_pass_init(&pass, view, 0);
 *     for (struct view_value value; value_pass_next(&pass, &value);)
 *         by_thread[value.thread] += value.amount;
 *
 * Samples and the capture's values come in the order written. Traced calls come a thread at a time,
 * as the stretches between their entries and exits, in time order.
 */
#pragma once

#include "analysis/memory/blocks.h"
#include "analysis/suspended.h"
#include "analysis/time/calls.h"
#include "analysis/time/tracer_cost.h"

struct view_value {
    uint64_t time_ns;
    uint64_t amount; /* in the measure's unit */
    thread_id thread;
    node_id node;   /* of the view's stacks; never 0 */
    stack_id stack; /* of the capture, with all frames; 0 for a traced call */
    label_set_id labels;
    uint32_t state;     /* enum thread_state, if it is a sample */
    bool counts;        /* as one of the measure's items; a call does so only where it begins */
    double objects;     /* that it stands for, if it is one of the capture's values */
    bool is_suspended;  /* it is a task's or a greenlet's time, and not its thread's */
    uint64_t tracer_ns; /* of a call's stretch: the tracer's own part, which `amount` leaves out */
};

struct value_totals {
    uint64_t verdicts[VERDICT_COUNT]; /* of the samples or values that have been read */
    uint64_t other_mode_ns;           /* what --mode wall would add */
    uint64_t estimated_ns;            /* shown, in samples whose stack is that of another */
    uint64_t grafted_ns;              /* shown, in samples of pool threads */
    uint64_t suspended_ns;            /* shown, of tasks and greenlets */
    double variance;                  /* of the sum of the shown values, where they have sizes */
    uint64_t coarsest;                /* the most that sampling has added to one of those */
};

struct value_pass {
    struct view *view;
    struct value_totals totals;

    thread_id only;
    struct capture_events events;
    struct call_pass calls;
    struct view_value open; /* the stretch of a call that is under way */
    struct tracer_cost cost;
    /* The capture's, for that cost. A caller that has listed them already may set this. */
    const struct event_list *listed_events;
    struct event_list own_events;
    struct block_pass blocks;
    struct block block; /* that the last value was, in a mode that reads blocks */
    uint64_t peak_ns;
    struct suspended_pass suspended;
};

static inline bool measure_reads_blocks(const struct measure *measure)
{
    return measure->memory && measure->memory != MEMORY_TOUCHED;
}

/* `only` is a thread, or 0 for all of the view's. The pass may add to the view's stacks. */
void value_pass_init(struct value_pass *pass, struct view *view, thread_id only);

/* Accepts a zeroed pass. */
void value_pass_deinit(struct value_pass *pass);

/* False at the end. */
bool value_pass_next(struct value_pass *pass, struct view_value *value);

/* Why a view shows nothing and what to try, given a pass's verdicts. NULL if it shows something. */
const char *explain_empty(const struct view *view, const uint64_t verdicts[VERDICT_COUNT]);

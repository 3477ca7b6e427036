#include "analysis/values.h"

#include "analysis/memory/peak.h"
#include "capture/memory.h"

static void start_thread(struct value_pass *pass, thread_id thread)
{
    pass->open = (struct view_value){.thread = thread};
    call_pass_deinit(&pass->calls);
    tracer_cost_deinit(&pass->cost);
    pass->cost = (struct tracer_cost){0};
    if (thread)
        call_pass_init(&pass->calls, pass->view, thread, NULL);
}

void value_pass_init(struct value_pass *pass, struct view *view, thread_id only)
{
    *pass = (struct value_pass){
        .view = view, .only = only, .events.capture = view->capture, .suspended.view = view};
    if (view->shows_calls)
        start_thread(pass, only ? only : view_next_traced(view, 0));
    if (view->measure.memory == MEMORY_PEAK)
        pass->peak_ns = live_peak_find(view, 0, view->to_ns - 1).time_ns;
    if (measure_reads_blocks(&view->measure))
        block_pass_init(&pass->blocks, view->capture);
}

void value_pass_deinit(struct value_pass *pass)
{
    capture_events_deinit(&pass->events);
    block_pass_deinit(&pass->blocks);
    suspended_pass_deinit(&pass->suspended);
    call_pass_deinit(&pass->calls);
    tracer_cost_deinit(&pass->cost);
    event_list_deinit(&pass->own_events);
}

/* The tracer's time on the current thread so far. */
static uint64_t cost_until(struct value_pass *pass, uint64_t time_ns)
{
    if (!pass->listed_events) {
        event_list_init(&pass->own_events, pass->view->capture);
        pass->listed_events = &pass->own_events;
    }
    if (!pass->cost.view)
        tracer_cost_init(&pass->cost, pass->view, pass->open.thread, pass->listed_events);
    return tracer_cost_until(&pass->cost, time_ns);
}

static bool next_stretch(struct value_pass *pass, struct view_value *value)
{
    struct view *view = pass->view;
    struct view_value *open = &pass->open;
    for (struct call_item item = {0}; open->thread;) {
        if (!call_pass_next(&pass->calls, &item)) {
            start_thread(pass, pass->only ? 0 : view_next_traced(view, open->thread));
            continue;
        }
        if (item.kind == ITEM_LOST)
            continue;
        *value = *open;
        open->time_ns = view_clamp(view, item.time_ns);
        open->tracer_ns = cost_until(pass, open->time_ns); /* since the start, in this one */
        value->tracer_ns = open->tracer_ns - value->tracer_ns;
        value->amount = open->time_ns - value->time_ns - value->tracer_ns;
        bool enters = item.kind == ITEM_ENTRY;
        open->counts = enters && !item.inherited;
        open->node = enters ? call_tree_child(&view->stacks, value->node, item.site)
                            : call_tree_node(&view->stacks, value->node)->parent;
        if (value->node && (open->time_ns > value->time_ns || value->counts)) {
            pass->totals.verdicts[VERDICT_SHOWN]++;
            return true;
        }
    }
    return false;
}

/* These read one record, and leave out its node. */

static bool next_sample(struct value_pass *pass, struct view_value *value, enum verdict *verdict)
{
    struct capture_sample sample;
    if (!capture_next_sample(&pass->events, &sample))
        return false;
    *verdict = view_judge(pass->view, &sample);
    pass->totals.other_mode_ns += *verdict == VERDICT_OTHER_MODE ? sample.weight_ns : 0;
    if (*verdict == VERDICT_SHOWN && (!pass->only || sample.thread == pass->only)) {
        pass->totals.estimated_ns += sample.flags & SAMPLE_ESTIMATED ? sample.weight_ns : 0;
        pass->totals.grafted_ns += sample.flags & SAMPLE_GRAFTED ? sample.weight_ns : 0;
    }
    *value = (struct view_value){sample.time_ns, sample.weight_ns, sample.thread, 0,
                                 sample.stack,   sample.labels,    sample.state,  .counts = true};
    return true;
}

static bool mode_counts_block(const struct value_pass *pass, const struct block *block)
{
    if (pass->view->measure.memory == MEMORY_ALLOCATED)
        return !block->is_carried;
    if (pass->view->measure.memory == MEMORY_LIVE)
        return block->freed_ns >= pass->view->to_ns;
    return block_is_present(block, pass->peak_ns);
}

static bool next_chosen(struct value_pass *pass, struct capture_value *own, enum verdict *verdict)
{
    do {
        if (!capture_next_value(&pass->events, own))
            return false;
    } while (!pass->view->measure.is_chosen[own->measure]);
    *verdict = view_judge_value(pass->view, own);
    return true;
}

static bool next_block(struct value_pass *pass, struct capture_value *own, enum verdict *verdict)
{
    if (!block_pass_next(&pass->blocks, &pass->block))
        return false;
    *own = pass->block.value;
    if (pass->view->measure.memory == MEMORY_PEAK) /* however old it is */
        own->time_ns = pass->peak_ns;
    *verdict = view_judge_value(pass->view, own);
    if (*verdict == VERDICT_SHOWN && !mode_counts_block(pass, &pass->block))
        *verdict = VERDICT_OTHER_MODE;
    return true;
}

static bool next_measured(struct value_pass *pass, struct view_value *value, enum verdict *verdict)
{
    struct capture_value own;
    if (!(measure_reads_blocks(&pass->view->measure) ? next_block : next_chosen)(pass, &own,
                                                                                 verdict))
        return false;
    double variance = value_variance(pass->view->capture, &own);
    if (*verdict == VERDICT_SHOWN && variance > 0 && (!pass->only || own.thread == pass->only)) {
        pass->totals.variance += variance;
        pass->totals.coarsest = MAX(pass->totals.coarsest, own.amount - own.size);
    }
    *value = (struct view_value){own.time_ns, own.amount, own.thread,
                                 0,           own.stack,  own.labels,
                                 STATE_CPU,   true,       .objects = value_objects(&own)};
    return true;
}

static bool next_suspended(struct value_pass *pass, struct view_value *value)
{
    struct capture_value own;
    node_id node;
    if (pass->only || !suspended_pass_next(&pass->suspended, &own, &node))
        return false;
    pass->totals.verdicts[VERDICT_SHOWN]++;
    pass->totals.suspended_ns += own.amount;
    *value = (struct view_value){own.time_ns,   own.amount, own.thread,
                                 node,          own.stack,  own.labels,
                                 STATE_BLOCKED, true,       .is_suspended = true};
    return true;
}

bool value_pass_next(struct value_pass *pass, struct view_value *value)
{
    struct view *view = pass->view;
    if (view->shows_calls)
        return next_stretch(pass, value);
    enum verdict verdict;
    while (view->measure.source == SOURCE_SAMPLES ? next_sample(pass, value, &verdict)
                                                  : next_measured(pass, value, &verdict)) {
        progress_count(&view->progress, "samples", 0);
        if (pass->only && value->thread != pass->only)
            verdict = VERDICT_OTHER_THREAD;
        pass->totals.verdicts[verdict]++;
        if (verdict == VERDICT_SHOWN) {
            value->node = view_stack(view, value->stack, value->labels);
            return true;
        }
    }
    progress_end(&view->progress);
    return next_suspended(pass, value);
}

const char *explain_empty(const struct view *view, const uint64_t verdicts[VERDICT_COUNT])
{
    if (verdicts[VERDICT_SHOWN])
        return NULL;
    if (view->shows_calls)
        return explain_no_calls(view);
    if (view->measure.memory && verdicts[VERDICT_OTHER_MODE])
        return view->measure.memory == MEMORY_ALLOCATED
                   ? "every block is older than this capture; try --mode live"
                   : "every block had been freed by then; try --mode allocated";
    if (verdicts[VERDICT_OTHER_MODE] && view->options->mode == MODE_GIL)
        return "no thread held the GIL when sampled; try --mode wall";
    if (verdicts[VERDICT_OTHER_MODE] && view->options->mode == MODE_ACTIVE)
        return "all the time was spent idle; try --mode wall";
    if (verdicts[VERDICT_OTHER_MODE])
        return "all the time was spent waiting; try --mode wall";
    if (verdicts[VERDICT_OTHER_STACK])
        return "no sample lies under that --focus; use * for a part of a name";
    if (verdicts[VERDICT_OTHER_TIME])
        return "no sample lies in that --time-range; it counts from the start of the recording";
    if (verdicts[VERDICT_OTHER_THREAD])
        return "no sample has that --pid or --tid, or that --rank, --host or --cgroup; 'pyweft "
               "info' lists "
               "processes and threads";
    if (view->measure.memory == MEMORY_TOUCHED)
        return "no page fault was sampled; record with --memory";
    if (view->measure.memory && capture_has_measure(view->capture, MEASURE_RESIDENT))
        return "no allocation was sampled; try --mode resident, or record with --memory";
    if (view->measure.memory)
        return "no allocation was sampled; record with --memory";
    if (view->measure.source == SOURCE_VALUES)
        return "the capture has no amounts of that measure; 'pyweft info' lists those that it has";
    if (capture_is_trace(view->capture) && !view->capture->session.period_ns)
        return "this trace has no samples for --mode to choose from; leave that out, or trace with "
               "--sample";
    return "the capture has no samples; record for longer, or at a higher rate";
}

#include "analysis/time/timeline.h"

enum {
    MAX_SLICE_DEPTH = 511, /* an instant counts as one level more */
    MAX_EARLY_PERIODS = 2,
    MAX_LATE_PERIODS = 3,
};

void timeline_init(struct timeline *timeline, const struct capture *capture,
                   const struct view_options *options)
{
    *timeline = (struct timeline){0};
    struct view *view = &timeline->view;
    view_init(view, capture, options);
    view->progress.rereads = true;
    event_list_init(&timeline->events, capture);
    if (view->measure.source == SOURCE_SAMPLES)
        sample_order_init(&timeline->samples, view);
}

void timeline_deinit(struct timeline *timeline)
{
    vector_deinit(&timeline->entering);
    vector_deinit(&timeline->open);
    value_pass_deinit(&timeline->calls);
    sample_order_deinit(&timeline->samples);
    event_list_deinit(&timeline->events);
    view_deinit(&timeline->view);
}

void timeline_limit_depth(struct timeline *timeline)
{
    timeline->deeper_site = site_of_gap(&timeline->view.sites, "[deeper frames]");
}

thread_id timeline_next_thread(struct timeline *timeline, thread_id id)
{
    struct view *view = &timeline->view;
    if (view->shows_calls)
        return view_next_traced(view, id);
    while (++id < view->capture->threads.size) {
        if (timeline->samples.counts[id])
            return id;
    }
    progress_end(&view->progress);
    return 0;
}

static void read_upcoming(struct timeline *timeline)
{
    const struct capture_sample *sample = sample_order_next(&timeline->samples);
    timeline->has_upcoming = sample;
    if (sample)
        timeline->upcoming = *sample;
}

void timeline_start(struct timeline *timeline, thread_id thread)
{
    timeline->thread = thread;
    timeline->before = (struct span){0};
    timeline->slices_end_ns = 0;
    timeline->node = timeline->shared = 0;
    timeline->has_ahead = false;
    timeline->entering.size = timeline->open.size = timeline->depth = 0;
    timeline->next_event = timeline->events.starts[thread];
    if (timeline->view.shows_calls) {
        value_pass_deinit(&timeline->calls);
        value_pass_init(&timeline->calls, &timeline->view, thread);
        timeline->calls.listed_events = &timeline->events;
    } else {
        sample_order_start(&timeline->samples, thread);
        read_upcoming(timeline);
    }
}

static bool next_call_item(struct timeline *timeline, struct call_item *item)
{
    if (!call_pass_next(&timeline->calls.calls, item))
        return false;
    timeline->any_call = true;
    item->time_ns = view_clamp(&timeline->view, item->time_ns);
    item->start_ns = view_clamp(&timeline->view, item->start_ns);
    return true;
}

static bool next_call_span(struct timeline *timeline, struct span *span)
{
    struct view_value value;
    if (!value_pass_next(&timeline->calls, &value))
        return false;
    timeline->any_call = true;
    *span = (struct span){value.time_ns, value.time_ns + value.amount + value.tracer_ns,
                          value.amount, value.node, .in_mode = true};
    return true;
}

/* Jitter leaves gaps between running samples, and between the pieces of one wait. */
static bool is_near_last(const struct timeline *timeline, const struct capture_sample *sample)
{
    uint64_t end_ns = timeline->before.end_ns;
    return end_ns && sample->time_ns <=
                         end_ns + MAX_EARLY_PERIODS * timeline->view.capture->session.period_ns;
}

static void place_in_time(const struct timeline *timeline, struct span *span)
{
    const struct capture_sample *sample = &span->sample, *next = &timeline->upcoming;
    const struct span *before = &timeline->before;
    uint64_t period_ns = timeline->view.capture->session.period_ns;
    bool runs = sample->state == STATE_CPU;
    bool follows = is_near_last(timeline, sample) &&
                   (runs || (before->sample.state == sample->state && before->node == span->node));
    span->start_ns = follows ? before->end_ns : MAX(sample->time_ns, before->end_ns);
    uint64_t end_ns = (runs ? span->start_ns : sample->time_ns) + sample->weight_ns;
    if (runs && timeline->has_upcoming)
        end_ns = MIN(end_ns, next->time_ns + (next->state == STATE_CPU ? period_ns : 0));
    span->end_ns = MAX(end_ns, span->start_ns);
}

static void place_by_weight(const struct timeline *timeline, struct span *span)
{
    const struct capture_sample *sample = &span->sample;
    const struct capture_session *session = &timeline->view.capture->session;
    uint64_t free_ns = timeline->before.end_ns, limit_ns = UINT64_MAX;
    if (timeline->has_upcoming)
        limit_ns = timeline->upcoming.time_ns + MAX_LATE_PERIODS * session->period_ns;
    span->start_ns = is_near_last(timeline, sample) ? free_ns : MAX(sample->time_ns, free_ns);
    if (sample->state != STATE_CPU) {
        limit_ns = MIN(limit_ns, sample->time_ns + sample->weight_ns + session->period_ns);
    } else if (span->start_ns + sample->weight_ns > limit_ns) {
        /* It stands for ticks that were missed, which have left room before it. */
        uint64_t first_ns = MAX(free_ns, view_clamp(&timeline->view, session->start_ns));
        uint64_t fitting_ns = limit_ns - MIN(sample->weight_ns, limit_ns);
        span->start_ns = MIN(span->start_ns, MAX(fitting_ns, first_ns));
    }
    span->end_ns = MIN(span->start_ns + sample->weight_ns, MAX(limit_ns, span->start_ns + 1));
}

bool timeline_next_any_span(struct timeline *timeline, struct span *span)
{
    struct view *view = &timeline->view;
    if (view->shows_calls)
        return next_call_span(timeline, span);
    if (!timeline->has_upcoming)
        return false;
    const struct capture_sample *sample = &timeline->upcoming;
    *span = (struct span){
        .duration_ns = sample->weight_ns,
        .node = view_stack(view, sample->stack, sample->labels),
        .sample = *sample,
    };
    span->in_mode = view_judge(view, &span->sample) == VERDICT_SHOWN;
    read_upcoming(timeline);
    (timeline->keeps_times ? place_in_time : place_by_weight)(timeline, span);
    timeline->before = *span;
    return true;
}

bool timeline_next_span(struct timeline *timeline, struct span *span)
{
    while (timeline_next_any_span(timeline, span)) {
        if (span->in_mode)
            return true;
    }
    return false;
}

/* Plans the way from the open stack to that of the span ahead. Nothing stays open over a gap. */
static void plan_move(struct timeline *timeline)
{
    const struct call_tree *stacks = &timeline->view.stacks;
    node_id from = timeline->ahead.start_ns == timeline->slices_end_ns ? timeline->node : 0;
    for (node_id to = timeline->ahead.node; from != to;) {
        if (from > to) {
            from = call_tree_node(stacks, from)->parent;
        } else {
            vector_push(&timeline->entering, to);
            to = call_tree_node(stacks, to)->parent;
        }
    }
    timeline->shared = from;
}

static bool next_sample_item(struct timeline *timeline, struct call_item *item)
{
    const struct call_tree *stacks = &timeline->view.stacks;
    while (timeline->node == timeline->shared && !timeline->entering.size) {
        const struct span *last = &timeline->ahead;
        if (timeline->has_ahead) {
            timeline->slices_end_ns = last->end_ns;
            timeline->cut_ns += last->duration_ns - (last->end_ns - last->start_ns);
        }
        timeline->has_ahead = timeline_next_span(timeline, &timeline->ahead);
        if (timeline->has_ahead)
            plan_move(timeline);
        else if (timeline->node)
            timeline->shared = 0;
        else
            return false;
    }
    if (timeline->node != timeline->shared) {
        const struct call_node *left = call_tree_node(stacks, timeline->node);
        *item = (struct call_item){
            .kind = ITEM_EXIT, .time_ns = timeline->slices_end_ns, .site = left->key};
        struct open_slice slice = timeline->open.data[--timeline->open.size];
        if (timeline->cut_ns != slice.cut_ns)
            item->number = item->time_ns - slice.start_ns + timeline->cut_ns - slice.cut_ns;
        timeline->node = left->parent;
    } else {
        timeline->node = timeline->shared = timeline->entering.data[--timeline->entering.size];
        *item = (struct call_item){.kind = ITEM_ENTRY,
                                   .time_ns = timeline->ahead.start_ns,
                                   .site = call_tree_node(stacks, timeline->node)->key};
        vector_push(&timeline->open, (struct open_slice){item->time_ns, timeline->cut_ns});
    }
    return true;
}

bool timeline_next_slice(struct timeline *timeline, struct call_item *item)
{
    while ((timeline->view.shows_calls ? next_call_item : next_sample_item)(timeline, item)) {
        if (!timeline->deeper_site || (item->kind != ITEM_ENTRY && item->kind != ITEM_EXIT))
            return true;
        uint32_t depth = item->kind == ITEM_ENTRY ? ++timeline->depth : timeline->depth--;
        if (depth == MAX_SLICE_DEPTH) {
            item->site = timeline->deeper_site;
            item->arguments = item->result = (struct str){0};
        }
        if (depth <= MAX_SLICE_DEPTH)
            return true;
    }
    return false;
}

static bool next_wait(struct timeline *timeline, struct marker *marker)
{
    struct span *ahead = &timeline->ahead;
    while (!timeline->has_ahead || ahead->sample.state == STATE_CPU) {
        timeline->has_ahead = timeline_next_any_span(timeline, ahead);
        if (!timeline->has_ahead)
            return false;
    }
    uint32_t state = ahead->sample.state;
    *marker = (struct marker){
        .name = str_from(thread_state_name(state)),
        .is_wait = true,
        .event = {.time_ns = ahead->start_ns, .thread = timeline->thread},
        .syscall = ahead->sample.syscall,
    };
    do {
        marker->event.duration_ns += ahead->end_ns - ahead->start_ns;
        timeline->has_ahead = timeline_next_any_span(timeline, ahead);
    } while (timeline->has_ahead && ahead->sample.state == state &&
             ahead->sample.syscall == marker->syscall &&
             ahead->start_ns == marker->event.time_ns + marker->event.duration_ns);
    return true;
}

bool timeline_next_marker(struct timeline *timeline, struct marker *marker)
{
    const struct view *view = &timeline->view;
    if (!view->shows_calls && next_wait(timeline, marker))
        return true;
    while (timeline->next_event < timeline->events.starts[timeline->thread + 1]) {
        *marker = (struct marker){0};
        struct capture_event *event = &marker->event;
        event_list_get(&timeline->events, timeline->next_event++, event);
        if (!view_has_event(view, event))
            continue;
        uint64_t end_ns = view_clamp(view, event->time_ns + event->duration_ns);
        event->time_ns = view_clamp(view, event->time_ns);
        event->duration_ns = end_ns - MIN(event->time_ns, end_ns);
        marker->name = event_label(view->capture, event);
        if (!marker->name.size)
            marker->name = capture_string(view->capture, event->name);
        return true;
    }
    return false;
}

const char *explain_empty_timeline(const struct timeline *timeline)
{
    return timeline->any_call ? NULL : explain_empty(&timeline->view, timeline->samples.verdicts);
}

#include "analysis/view.h"

#include "analysis/cgroups.h"
#include "analysis/frame_filter.h"
#include "analysis/spans.h"
#include "base/cleanup.h"
#include "capture/event_names.h"
#include "capture/waits_on.h"

struct frame_facts {
    unsigned traits;
    site_id site; /* 0 until the frame is first visible */
};

/* Of a stack, for the stacks that extend it. */
struct prefix {
    node_id above_python; /* its visible part if a Python frame comes later */
    unsigned callee_place;
};

unsigned view_frame_traits(struct view *view, const struct capture_frame *frame)
{
    unsigned traits = frame_traits(view->capture, view->options, frame);
    return !(traits & TRAIT_PLUMBING) && own_code_has(&view->own, frame) ? traits | TRAIT_OWN
                                                                         : traits;
}

static site_id add_site(struct view *view, const struct capture_frame *frame, unsigned traits)
{
    site_id id = site_of_frame(&view->sites, frame);
    view->sites.sites.data[id].is_own = traits & TRAIT_OWN;
    return id;
}

static node_id extend(struct view *view, node_id caller, frame_id frame, struct frame_facts *facts,
                      unsigned place)
{
    if (site_get(&view->sites, call_tree_node(&view->stacks, caller)->key)->is_own)
        place |= PLACE_CALLED_BY_OWN;
    if (!frame_is_visible(view->options->frames, facts->traits, place))
        return caller;
    if (!facts->site)
        facts->site = add_site(view, &view->capture->frames.data[frame], facts->traits);
    return call_tree_child(&view->stacks, caller, facts->site);
}

/*
 * Whether a frame shows can depend on whether Python runs below it. Keeping both answers for each
 * stack lets it be filtered from its parent in constant time, however deep it is.
 */
static void filter_stacks(struct view *view)
{
    const struct capture *capture = view->capture;
    auto_free struct frame_facts *frames = xcalloc(capture->frames.size, sizeof *frames);
    for (frame_id id = 1; id < capture->frames.size; id++)
        frames[id].traits = view_frame_traits(view, &capture->frames.data[id]);

    auto_free struct prefix *prefixes = xcalloc(capture->stacks.size, sizeof *prefixes);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        struct frame_facts *facts = &frames[stack.frame];
        if (view->in_focus) {
            view->in_focus[id] = view->in_focus[stack.parent] || (facts->traits & TRAIT_FOCUS);
            if (!view->in_focus[id]) {
                prefixes[id].callee_place =
                    frame_place_of_callee(facts->traits, prefixes[stack.parent].callee_place);
                continue;
            }
        }
        struct prefix caller = prefixes[stack.parent];
        unsigned place = caller.callee_place;
        prefixes[id] = (struct prefix){
            extend(view, caller.above_python, stack.frame, facts, place | PLACE_ABOVE_PYTHON),
            frame_place_of_callee(facts->traits, place),
        };
        if (facts->traits & TRAIT_PYTHON)
            view->visible[id] = prefixes[id].above_python;
        else
            view->visible[id] =
                extend(view, view->visible[stack.parent], stack.frame, facts, place);
    }
}

static void focus_on_python(struct view *view)
{
    const struct capture *capture = view->capture;
    free(view->in_focus);
    view->in_focus = xcalloc(capture->stacks.size, sizeof *view->in_focus);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        view->in_focus[id] =
            view->in_focus[stack.parent] || capture->frames.data[stack.frame].kind == FRAME_PYTHON;
    }
}

static void find_callees(struct view *view)
{
    const struct capture *capture = view->capture;
    view->callees = xcalloc(capture->frames.size, sizeof *view->callees);
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = capture_call_frame(capture, id);
        unsigned traits = view_frame_traits(view, frame);
        uint32_t marks =
            call_rules_marks(&view->options->rules, capture_string(capture, frame->name).data,
                             frame_origin(capture, frame));
        enum callee_kind kind = frame->kind == FRAME_PYTHON ? CALLEE_PYTHON
                                : frame->module             ? CALLEE_NATIVE
                                                            : CALLEE_C_CALLABLE;
        if (!frame_is_visible(FRAMES_ALL, traits, 0) ||
            (view->options->no_libcalls && kind == CALLEE_C_CALLABLE))
            marks |= CALL_MARK_HIDE;
        if (traits & TRAIT_FOCUS)
            marks |= CALL_MARK_ONLY;
        struct capture_frame function = *frame;
        function.line = frame->first_line ? frame->first_line : frame->line;
        function.first_line = function.line;
        view->callees[id] = (struct callee){add_site(view, &function, traits), (uint16_t)traits,
                                            (uint8_t)marks, (uint8_t)kind};
    }
}

static void find_label_sites(struct view *view)
{
    const struct capture *capture = view->capture;
    const char *key = view->options->by_label;
    view->label_sites = xcalloc(capture->label_sets.size, sizeof *view->label_sites);
    for (label_set_id id = 1; id < capture->label_sets.size; id++) {
        size_t count;
        const struct capture_label *labels = capture_labels(capture, id, &count);
        for (size_t i = 0; i < count; i++) {
            struct str own_key = capture_string(capture, labels[i].key);
            if (str_equal(own_key, str_from(WAITS_ON_LABEL)))
                own_key = str_from(WAITS_ON_KEY);
            if (str_equal(own_key, str_from(key)))
                view->label_sites[id] = site_of_label(&view->sites, key, labels[i].value);
        }
    }
}

static void choose_by_cgroup(struct view *view)
{
    const struct capture *capture = view->capture;
    view->is_in_cgroup = xcalloc(capture->processes.size, sizeof *view->is_in_cgroup);
    for (process_id id = 1; id < capture->processes.size; id++) {
        const char *path = capture_string(capture, capture->processes.data[id].cgroup).data;
        view->is_in_cgroup[id] = cgroup_matches(view->options->cgroup, path);
    }
}

void view_init(struct view *view, const struct capture *capture, const struct view_options *options)
{
    uint64_t start_ns = capture->session.start_ns;
    *view = (struct view){
        .capture = capture,
        .options = options,
        .from_ns = options->range.from_ns ? start_ns + options->range.from_ns : 0,
        .to_ns = options->range.to_ns ? start_ns + options->range.to_ns : UINT64_MAX,
        .call_level = options->frames_given ? options->frames : FRAMES_ALL,
        .call_filter = options->rules.filter,
    };
    if (options->focus.patterns.size) {
        view->call_filter.marks |= CALL_MARK_ONLY;
        view->in_focus = xcalloc(capture->stacks.size, sizeof *view->in_focus);
    }
    if (options->no_libcalls)
        view->call_filter.marks |= CALL_MARK_HIDE;
    if (options->cgroup)
        choose_by_cgroup(view);
    own_code_init(&view->own, capture, options);
    wait_kinds_init(&view->waits, capture);
    measure_init(&view->measure, capture, options);
    view->shows_calls = view->measure.source == SOURCE_CALLS;
    site_table_init(&view->sites, capture, options);
    call_tree_init(&view->stacks);
    view->visible = xcalloc(capture->stacks.size, sizeof *view->visible);
    filter_stacks(view);
    if (options->like_py_spy)
        focus_on_python(view);
    if (capture_has_calls(capture))
        find_callees(view);
    view->nothing_visible =
        call_tree_child(&view->stacks, 0, site_of_gap(&view->sites, "[no visible frames]"));
    if (options_choose_spans(options)) {
        cleanup(spans_deinit) struct spans spans;
        view_find_spans(view, &spans);
        view->is_in_span = spans_choose_label_sets(&spans);
        span_times_find(&view->span_times, capture, view->is_in_span);
    }
    if (options->by_label)
        find_label_sites(view);
}

void view_deinit(struct view *view)
{
    site_table_deinit(&view->sites);
    call_tree_deinit(&view->stacks);
    own_code_deinit(&view->own);
    wait_kinds_deinit(&view->waits);
    free(view->in_focus);
    free(view->visible);
    free(view->callees);
    free(view->label_sites);
    free(view->is_in_span);
    vector_deinit(&view->span_times);
    free(view->is_in_cgroup);
    map_deinit(&view->labelled);
    measure_deinit(&view->measure);
    progress_end(&view->progress);
    *view = (struct view){0};
}

node_id view_stack(struct view *view, stack_id stack, label_set_id labels)
{
    node_id node = view->visible[stack] ? view->visible[stack] : view->nothing_visible;
    if (!view->label_sites || !view->label_sites[labels])
        return node;
    node_id root = call_tree_child(&view->stacks, 0, view->label_sites[labels]);
    return call_tree_graft(&view->stacks, root, &view->stacks, node, &view->labelled);
}

bool view_is_inlined(const struct view *view, node_id id)
{
    const struct call_node *node = call_tree_node(&view->stacks, id);
    if (!node->parent || !site_get(&view->sites, node->key)->inlined)
        return false;
    site_id caller = call_tree_node(&view->stacks, node->parent)->key;
    return site_function(&view->sites, caller)->origin ==
           site_function(&view->sites, node->key)->origin;
}

static bool has_tid(const tid_list *tids, uint32_t wanted)
{
    vector_for_each(tid, tids) {
        if (*tid == wanted)
            return true;
    }
    return !tids->size;
}

bool view_has_thread(const struct view *view, thread_id id)
{
    const struct view_options *options = view->options;
    const struct capture_thread *thread = &view->capture->threads.data[id];
    string_id host = capture_process_host(view->capture, thread->process);
    return has_tid(&options->tids, thread->tid) &&
           (!view->is_in_cgroup || view->is_in_cgroup[thread->process]) &&
           (!options->rank ||
            capture_process_rank(view->capture, thread->process) == options->rank) &&
           (!options->host ||
            strcmp(capture_string(view->capture, host).data, options->host) == 0) &&
           (!options->pid || view->capture->processes.data[thread->process].pid == options->pid);
}

/* Only a thread's own work is narrowed. A suspended task's event says nothing of its span. */
static bool is_in_other_span(const struct view *view, const struct capture_event *event)
{
    const struct capture *capture = view->capture;
    bool is_work = event_is(capture, event->name, EVENT_GC) ||
                   event_is(capture, event->name, EVENT_TASK_STEP) ||
                   event_is(capture, event->name, EVENT_LOCK_HOLDER);
    return is_work ? !span_times_have(&view->span_times, event)
                   : event_is(capture, event->name, EVENT_TASK_WAIT);
}

bool view_has_event(const struct view *view, const struct capture_event *event)
{
    if (view->options->no_collections && event_is(view->capture, event->name, EVENT_GC))
        return false;
    if (view->is_in_span && is_in_other_span(view, event))
        return false;
    return view_has_thread(view, event->thread) && event->time_ns < view->to_ns &&
           (event->time_ns >= view->from_ns || event->duration_ns > view->from_ns - event->time_ns);
}

void view_find_spans(const struct view *view, struct spans *spans)
{
    *spans = (struct spans){view->capture, .options = view->options};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (view_has_event(view, &event))
            spans_add(spans, &event);
    }
    spans_finish(spans);
}

static bool is_in_span(const struct view *view, label_set_id labels)
{
    return !view->is_in_span || view->is_in_span[labels];
}

static bool clip_to_range(const struct view *view, struct capture_sample *sample)
{
    uint64_t from_ns = view->from_ns, to_ns = view->to_ns;
    if (sample->time_ns >= to_ns)
        return false;
    if (sample->time_ns < from_ns) {
        /* A running sample is an instant; a wait is a span. */
        if (sample->state == STATE_CPU || sample->weight_ns <= from_ns - sample->time_ns)
            return false;
        sample->weight_ns -= from_ns - sample->time_ns;
        sample->time_ns = from_ns;
    }
    if (sample->state != STATE_CPU)
        sample->weight_ns = MIN(sample->weight_ns, to_ns - sample->time_ns);
    return true;
}

enum verdict view_judge(const struct view *view, struct capture_sample *sample)
{
    if (!view_has_thread(view, sample->thread))
        return VERDICT_OTHER_THREAD;
    if (!is_in_span(view, sample->labels) || !clip_to_range(view, sample))
        return VERDICT_OTHER_TIME;
    if (!view_has_stack(view, sample->stack))
        return VERDICT_OTHER_STACK;
    return view_counts(view, view->options->mode, sample) ? VERDICT_SHOWN : VERDICT_OTHER_MODE;
}

enum verdict view_judge_value(const struct view *view, const struct capture_value *value)
{
    if (!view_has_thread(view, value->thread))
        return VERDICT_OTHER_THREAD;
    if (value->stack && !is_in_span(view, value->labels)) /* a counter is of the whole process */
        return VERDICT_OTHER_TIME;
    if (value->time_ns < view->from_ns || value->time_ns >= view->to_ns)
        return VERDICT_OTHER_TIME;
    return view_has_stack(view, value->stack) ? VERDICT_SHOWN : VERDICT_OTHER_STACK;
}

uint64_t *view_time_by_stack(const struct view *view, uint64_t *total_ns)
{
    uint64_t *stack_ns = xcalloc(view->capture->stacks.size, sizeof *stack_ns);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        if (view_judge(view, &sample) == VERDICT_SHOWN) {
            stack_ns[sample.stack] += sample.weight_ns;
            *total_ns += sample.weight_ns;
        }
    }
    return stack_ns;
}

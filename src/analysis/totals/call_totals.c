#include "analysis/totals/call_totals.h"

#include "analysis/time/calls.h"
#include "analysis/time/tracer_cost.h"
#include "base/cleanup.h"

enum {
    SHALLOW_DEPTH = 12 /* enough to get through importlib to a module's body */
};

/* An open call, or a collection. */
struct level {
    struct function_calls *function;
    uint64_t start_ns;
    uint64_t start_cost_ns;     /* the tracer's, on this thread */
    uint64_t callees_ns;        /* without the tracer's cost */
    uint64_t collection_end_ns; /* 0 for a call */
    node_id node;
    bool inherited, above_python, is_under_own;
};

struct adder {
    struct view *view;
    struct call_tree *tree; /* or NULL */
    bool is_shallow;
    struct call_totals totals;
    VECTOR(struct level) levels; /* the first stands for the thread */
    struct tracer_cost cost;

    struct call_visitor *visitor; /* if set, it gets the calls and nothing is added up */
    uint64_t visited_ns, visited_cost_ns;

    const struct event_list *events;
    size_t next_event, end_event;
    uint64_t next_event_ns; /* no event starts before it */
    uint64_t last_ns;       /* of the last record */
};

#define hot_inline static inline __attribute__((always_inline))

static void place_shallow(struct adder *adder, site_id site, struct level *level)
{
    const struct site_table *sites = &adder->view->sites;
    const struct level *caller = level - 1;
    bool is_own = site_get(sites, site)->is_own;
    level->is_under_own = is_own || caller->is_under_own;
    if (is_own ||
        (!caller->is_under_own && site_function(sites, site)->category == CATEGORY_PYTHON))
        level->node = call_tree_child(adder->tree, 0, site);
    else if (call_tree_node(adder->tree, caller->node)->depth < SHALLOW_DEPTH)
        level->node = call_tree_child(adder->tree, caller->node, site);
    else
        level->node = caller->node;
}

/* Gives the visitor the time up to an entry or an exit. */
static void visit_time(struct adder *adder, uint64_t time_ns)
{
    uint64_t until_ns = MAX(view_clamp(adder->view, time_ns), adder->visited_ns);
    bool is_in_call = adder->levels.size > 1;
    do {
        uint64_t end_ns = tracer_cost_next_start(&adder->cost, adder->visited_ns, until_ns);
        uint64_t cost_ns = tracer_cost_until(&adder->cost, end_ns);
        if (is_in_call)
            adder->visitor->spend(adder->visitor, adder->visited_ns, end_ns - adder->visited_ns,
                                  cost_ns - adder->visited_cost_ns);
        adder->visited_ns = end_ns;
        adder->visited_cost_ns = cost_ns;
    } while (adder->visited_ns < until_ns);
}

/* `level` is the innermost, and has its start. */
hot_inline void open_level(struct adder *adder, struct level *level, site_id site)
{
    level->function = &adder->totals.functions[site_get(&adder->view->sites, site)->function];
    level->function->open++;
    if (adder->is_shallow)
        place_shallow(adder, site, level);
    else if (adder->tree)
        level->node = call_tree_child(adder->tree, level[-1].node, site);
}

/* `shown_ns` is the part of its time that is in the view's range. */
hot_inline void close_level(struct adder *adder, struct level *level, uint64_t time_ns,
                            uint64_t shown_ns, uint64_t cost_ns, enum call_ending ending)
{
    struct function_calls *function = level->function;
    uint64_t overhead_ns = cost_ns - level->start_cost_ns;
    uint64_t ns = shown_ns - overhead_ns, self_ns = ns - level->callees_ns;
    level[-1].callees_ns += ns;
    if (!level[-1].function)
        adder->totals.overhead_ns += overhead_ns;
    function->self += self_ns;
    function->total += --function->open ? 0 : ns;
    if (!level->inherited)
        call_stats_add(&function->stats, time_ns - level->start_ns - overhead_ns,
                       ending != CALL_UNFINISHED);
    if (adder->tree) {
        struct call_node *node = call_tree_node(adder->tree, level->node);
        node->self += self_ns;
        node->calls += !level->inherited;
    }
}

hot_inline void enter(struct adder *adder, site_id site, struct level level)
{
    if (adder->visitor) {
        visit_time(adder, level.start_ns);
        adder->visitor->enter(adder->visitor, site, !level.inherited, level.above_python);
        vector_push(&adder->levels, level);
        return;
    }
    level.start_cost_ns = tracer_cost_until(&adder->cost, view_clamp(adder->view, level.start_ns));
    vector_push(&adder->levels, level);
    open_level(adder, vector_last(&adder->levels), site);
}

hot_inline void leave(struct adder *adder, uint64_t time_ns, enum call_ending ending)
{
    if (adder->visitor) {
        visit_time(adder, time_ns);
        adder->visitor->leave(adder->visitor, ending);
        adder->levels.size--;
        return;
    }
    struct level *level = &adder->levels.data[--adder->levels.size];
    uint64_t end_ns = view_clamp(adder->view, time_ns);
    close_level(adder, level, time_ns, end_ns - view_clamp(adder->view, level->start_ns),
                tracer_cost_until(&adder->cost, end_ns), ending);
}

/* A collection becomes a callee of what it interrupts. */
static void take_event(struct adder *adder)
{
    struct view *view = adder->view;
    struct capture_event event;
    event_list_get(adder->events, adder->next_event++, &event);
    struct level *top = vector_last(&adder->levels);
    if (adder->levels.size == 1 || !view_has_event(view, &event))
        return;
    uint64_t start_ns = MAX(event.time_ns, adder->last_ns),
             end_ns = event.time_ns + event.duration_ns;
    if (event_is(view->capture, event.name, EVENT_GC) && end_ns > start_ns &&
        !top->collection_end_ns && !event_value(view->capture, &event, FIELD_ESTIMATED, false))
        enter(adder, site_of_gap(&view->sites, COLLECTION_NAME),
              (struct level){.start_ns = start_ns, .collection_end_ns = end_ns});
}

/* Takes what has happened between the last record and this one. */
static void take_events(struct adder *adder, uint64_t time_ns, bool is_exit)
{
    for (;;) {
        uint64_t start_ns = adder->next_event < adder->end_event
                                ? adder->events->events.data[adder->next_event].time_ns
                                : UINT64_MAX;
        uint64_t end_ns = vector_last(&adder->levels)->collection_end_ns;
        if (end_ns && is_exit)
            end_ns = MIN(end_ns, time_ns); /* it cannot outlast its caller */
        if (end_ns && end_ns <= MIN(start_ns, time_ns)) {
            leave(adder, adder->last_ns = MAX(end_ns, adder->last_ns), CALL_RETURNED);
        } else if (start_ns < time_ns) {
            take_event(adder);
        } else {
            adder->next_event_ns = start_ns;
            return;
        }
    }
}

hot_inline void advance(struct adder *adder, uint64_t time_ns, bool is_exit)
{
    if (time_ns > adder->next_event_ns || vector_last(&adder->levels)->collection_end_ns)
        take_events(adder, time_ns, is_exit);
    adder->last_ns = time_ns;
}

hot_inline void enter_call(struct adder *adder, frame_id frame, struct level level)
{
    advance(adder, level.start_ns, false);
    adder->totals.calls += !level.inherited;
    enter(adder, adder->view->callees[frame].site, level);
}

hot_inline void leave_call(struct adder *adder, uint64_t time_ns, enum call_ending ending)
{
    advance(adder, time_ns, true);
    leave(adder, time_ns, ending);
}

static void add_shown_calls(struct adder *adder, thread_id thread)
{
    cleanup(call_pass_deinit) struct call_pass pass;
    call_pass_init(&pass, adder->view, thread, NULL);
    for (struct call_item item; call_pass_next(&pass, &item);) {
        if (item.kind == ITEM_ENTRY)
            enter_call(adder, item.frame,
                       (struct level){.start_ns = item.time_ns,
                                      .inherited = item.inherited,
                                      .above_python = item.above_python});
        else if (item.kind == ITEM_EXIT)
            leave_call(adder, item.time_ns, item.ending);
    }
}

/* Goes on for as long as nothing but plain calls happens, with no test for anything else. */
static __attribute__((noinline)) void add_plain_calls(struct adder *adder)
{
    struct view *view = adder->view;
    vector_reserve(&adder->levels, adder->levels.size + PLAIN_RUN_LIMIT);
    struct level *top = vector_last(&adder->levels);
    struct plain_costs run = plain_costs_begin(&adder->cost, adder->next_event_ns);
    for (frame_id frame; plain_costs_next(&run, &adder->cost, &frame);) {
        uint64_t time_ns = run.calls.time_ns;
        if (frame) {
            adder->totals.calls++;
            progress_count(&view->progress, "calls", view->capture->calls);
            *++top = (struct level){.start_ns = time_ns, .start_cost_ns = run.sum_ns};
            open_level(adder, top, view->callees[frame].site);
        } else {
            close_level(adder, top, time_ns, time_ns - top->start_ns, run.sum_ns, CALL_RETURNED);
            top--;
        }
    }
    plain_costs_end(&run, &adder->cost);
    adder->levels.size = (size_t)(top - adder->levels.data) + 1;
    adder->last_ns = run.calls.time_ns;
}

/* As add_shown_calls, where every call shows. That is the usual case, and much faster. */
static void add_all_calls(struct adder *adder)
{
    struct view *view = adder->view;
    for (struct call_record record; tracer_cost_read(&adder->cost, &record);) {
        if (record.kind == CALL_ENTRY) {
            progress_count(&view->progress, "calls", view->capture->calls);
            enter_call(adder, record.frame,
                       (struct level){.start_ns = record.time_ns, .inherited = record.inherited});
        } else if (record.kind == CALL_EXIT) {
            leave_call(adder, record.time_ns, record.ending);
        } else {
            advance(adder, record.time_ns, false);
        }
        /* Besides its calls, a level is open for the thread, and for any collection. */
        if (!adder->visitor && adder->levels.size == adder->cost.reader.depth + 1)
            add_plain_calls(adder);
    }
}

static bool shows_every_call(const struct view *view)
{
    const struct view_options *options = view->options;
    const struct call_filter *filter = &view->call_filter;
    return view->call_level == FRAMES_ALL && !options->hide.patterns.size && !filter->depth &&
           !filter->threshold && !filter->marks && !options->range.from_ns && !options->range.to_ns;
}

/* Returns the time in the thread's outermost calls. */
static uint64_t add_thread(struct adder *adder, thread_id thread, node_id root)
{
    tracer_cost_init(&adder->cost, adder->view, thread, adder->events);
    adder->next_event = adder->events->starts[thread];
    adder->end_event = adder->events->starts[thread + 1];
    adder->next_event_ns = adder->last_ns = 0;
    vector_push(&adder->levels, (struct level){.node = root});
    if (shows_every_call(adder->view) && !adder->view->tells_above_python)
        add_all_calls(adder);
    else
        add_shown_calls(adder, thread);
    tracer_cost_deinit(&adder->cost);
    return adder->levels.data[--adder->levels.size].callees_ns;
}

void call_totals_visit(struct view *view, const struct event_list *events, thread_id thread,
                       struct call_visitor *visitor)
{
    struct adder adder = {.view = view, .events = events, .visitor = visitor};
    add_thread(&adder, thread, 0);
    vector_deinit(&adder.levels);
}

struct call_totals call_totals_of(struct view *view, struct call_tree *tree, enum tree_shape shape)
{
    tree = shape == TREE_NONE ? NULL : tree;
    cleanup(event_list_deinit) struct event_list events;
    event_list_init(&events, view->capture);
    struct adder adder = {
        .view = view, .tree = tree, .is_shallow = shape == TREE_SHALLOW, .events = &events};
    struct call_totals *totals = &adder.totals;
    /* Each thread may add a function, and collections one more. */
    totals->function_count = view->sites.functions.size + view->capture->threads.size + 1;
    totals->functions = xcalloc(totals->function_count, sizeof *totals->functions);
    for (thread_id id = 0; (id = view_next_traced(view, id));) {
        site_id site = view->options->threads ? site_of_thread(&view->sites, id) : 0;
        uint64_t ns = add_thread(&adder, id, site && tree ? call_tree_child(tree, 0, site) : 0);
        totals->total_ns += ns;
        if (site)
            totals->functions[site_get(&view->sites, site)->function].total += ns;
    }
    vector_deinit(&adder.levels);
    return *totals;
}

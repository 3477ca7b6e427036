#include "export/page/segments.h"

#include "analysis/totals/call_totals.h"
#include "base/cleanup.h"
#include "capture/waits_on.h"

#define SMALLER_NAME "[smaller calls]"

/* With these, a page stays under 20 MB and opens within two seconds. */
enum {
    MAX_STACKS = 200000,
    PRUNING_SIZE = 5 * MAX_STACKS,
    MAX_SEGMENTS = 1 << 20,
    MAX_WHOLE_TRACE = 1 << 22, /* segments; those of calls pack far smaller than samples do */
};

/* Until this, `calls` counts a node's own spans. */
static void add_up_stacks(struct call_tree *stacks)
{
    vector_for_each(node, &stacks->nodes)
        node->total = node->self;
    for (node_id id = (node_id)stacks->nodes.size - 1; id > 0; id--) {
        const struct call_node *node = call_tree_node(stacks, id);
        call_tree_node(stacks, node->parent)->total += node->total;
        call_tree_node(stacks, node->parent)->calls += node->calls;
    }
}

DEFINE_ORDER(compare_largest_first, uint64_t, COMPARE(*b, *a))

static uint64_t least_kept_amount(const struct call_tree *stacks)
{
    VECTOR(uint64_t) totals = {0};
    vector_for_each(node, &stacks->nodes) {
        if (node->calls)
            vector_push(&totals, node->total);
    }
    vector_sort(&totals, compare_largest_first);
    uint64_t least = totals.size > MAX_STACKS ? totals.data[MAX_STACKS] + 1 : 0;
    vector_deinit(&totals);
    return least;
}

/*
 * Initialises `kept` with the largest of the view's stacks and those that `is_needed` marks, and
 * moves the segments there. Returns each stack's place in it, in an array to free.
 */
static node_id *choose_stacks(struct segments *segments, struct view *view, const bool *is_needed,
                              struct call_tree *kept)
{
    struct call_tree *stacks = &view->stacks;
    add_up_stacks(stacks);
    uint64_t least = least_kept_amount(stacks), largest_dropped = 0;
    site_id smaller = site_of_gap(&view->sites, SMALLER_NAME);
    call_tree_init(kept);
    node_id *copies = xcalloc(stacks->nodes.size, sizeof *copies);
    for (node_id id = 1; id < stacks->nodes.size; id++) {
        const struct call_node *node = call_tree_node(stacks, id);
        node_id parent = copies[node->parent];
        if ((node->calls && node->total >= least) || (is_needed && is_needed[id])) {
            copies[id] = call_tree_child(kept, parent, node->key);
        } else if (node->calls) {
            bool is_dropped = call_tree_node(kept, parent)->key == smaller;
            copies[id] = is_dropped ? parent : call_tree_child(kept, parent, smaller);
            segments->dropped_stacks += node->key != smaller;
            largest_dropped = MAX(largest_dropped, node->total);
        }
        call_tree_node(kept, copies[id])->self += node->self;
        call_tree_node(kept, copies[id])->calls |= !!node->calls;
    }
    segments->largest_dropped += largest_dropped; /* a stack may be dropped each time */
    segment_list_renumber(&segments->list, copies);
    return copies;
}

/* A trace can have tens of millions of distinct stacks, so the smallest go while it is read. */
static void prune_stacks(struct segments *segments, struct view *view, node_id *open)
{
    struct call_tree *stacks = &view->stacks, kept;
    auto_free bool *is_needed = xcalloc(stacks->nodes.size, sizeof *is_needed);
    is_needed[view->nothing_visible] = true;
    for (node_id id = *open; id; id = call_tree_node(stacks, id)->parent)
        is_needed[id] = true;
    auto_free node_id *copies = choose_stacks(segments, view, is_needed, &kept);
    *open = copies[*open];
    view->nothing_visible = copies[view->nothing_visible];
    call_tree_deinit(stacks);
    *stacks = kept;
}

static void finish_stacks(struct segments *segments, struct view *view)
{
    free(choose_stacks(segments, view, NULL, &segments->stacks));
    add_up_stacks(&segments->stacks);
    segments->site_ns = xcalloc(view->sites.sites.size, sizeof *segments->site_ns);
    vector_for_each(node, &segments->stacks.nodes)
        segments->site_ns[node->key & ~KEY_ABOVE_PYTHON] +=
            node->total + (view->shows_calls && node->calls); /* its time may be all the tracer's */
}

static void fuse(struct segments *segments, const struct view *view, const struct call_tree *stacks)
{
    auto_free uint32_t *latest = xcalloc(stacks->nodes.size, sizeof *latest);
    cleanup(segment_list_deinit) struct segment_list old = segments->list;
    segments->list = (struct segment_list){.origin_ns = old.origin_ns};
    struct segment_reader reader = segment_list_read(&old);
    size_t done = 0;
    vector_for_each(thread, &segments->threads) {
        fuse_segments(&reader, thread->end - done, segments->resolution_ns, view->shows_calls,
                      latest, &segments->list);
        done = thread->end;
        thread->end = segments->list.size;
    }
}

/* Coarsens until the list fits, or until a thread has only one interval. */
static void shrink(struct segments *segments, const struct view *view,
                   const struct call_tree *stacks)
{
    uint64_t duration_ns = view->capture->end_ns - view->capture->session.start_ns;
    if (!segments->resolution_ns) /* a thread has about one sample a period */
        segments->resolution_ns =
            view->shows_calls ? 1000 : MAX(view->capture->session.period_ns, 1000);
    fuse(segments, view, stacks);
    while (segments->list.size > MAX_SEGMENTS &&
           segments->resolution_ns <= MIN(duration_ns, UINT64_MAX / 4)) {
        segments->resolution_ns *= 2;
        fuse(segments, view, stacks);
    }
}

struct begun_call {
    uint64_t start_ns, weights_before;
    site_id site;
    bool counts;
};

struct builder {
    struct call_visitor visitor;
    struct segments *segments;
    struct view *view;
    size_t shrink_at, prune_at;
    node_id open; /* the innermost traced call */
    VECTOR(struct begun_call) calls;
    bool has_entered;         /* since the last segment */
    uint64_t end_ns, weights; /* of the segments so far */
};

static void add_segment(struct builder *builder, struct segment segment)
{
    struct segments *segments = builder->segments;
    struct call_tree *stacks = &builder->view->stacks;
    segment_list_push(&segments->list, &segment);
    vector_last(&segments->threads)->end++;
    call_tree_node(stacks, segment.node)->self += segment.weight;
    call_tree_node(stacks, segment.node)->calls++;
    if (segments->list.size == builder->shrink_at) {
        shrink(segments, builder->view, stacks);
        builder->shrink_at = 2 * MAX(segments->list.size, MAX_SEGMENTS);
    }
}

static void enter_call(struct call_visitor *visitor, site_id site, bool counts, bool above_python)
{
    struct builder *builder = (struct builder *)visitor;
    struct call_tree *stacks = &builder->view->stacks;
    if (stacks->nodes.size >= builder->prune_at) {
        prune_stacks(builder->segments, builder->view, &builder->open);
        builder->prune_at = MAX(PRUNING_SIZE, 2 * stacks->nodes.size);
    }
    builder->open =
        call_tree_child(stacks, builder->open, site | (above_python ? KEY_ABOVE_PYTHON : 0));
    vector_push(&builder->calls, (struct begun_call){0, builder->weights, site, counts});
    builder->has_entered = true;
}

static void leave_call(struct call_visitor *visitor, enum call_ending ending)
{
    struct builder *builder = (struct builder *)visitor;
    builder->open = call_tree_node(&builder->view->stacks, builder->open)->parent;
    const struct begun_call *call = &builder->calls.data[--builder->calls.size];
    struct longest_call *longest =
        &builder->segments->longest[site_get(&builder->view->sites, call->site)->function];
    uint64_t ns = builder->weights - call->weights_before;
    if (call->counts && ending != CALL_UNFINISHED && (ns > longest->ns || !longest->thread))
        *longest = (struct longest_call){call->start_ns, builder->end_ns, ns,
                                         vector_last(&builder->segments->threads)->thread};
}

static void spend(struct call_visitor *visitor, uint64_t start_ns, uint64_t ns, uint64_t cost_ns)
{
    struct builder *builder = (struct builder *)visitor;
    struct begun_call *call = vector_last(&builder->calls);
    bool counts = builder->has_entered && call->counts;
    if (builder->has_entered)
        call->start_ns = start_ns;
    builder->has_entered = false;
    builder->end_ns = start_ns + ns;
    builder->weights += ns - cost_ns;
    if (ns || counts)
        add_segment(builder,
                    (struct segment){start_ns, ns, ns - cost_ns, counts, builder->open, 0});
}

static uint32_t status_of(struct segments *segments, const struct view *view,
                          const struct capture_sample *sample)
{
    uint32_t status = sample->state;
    if (sample->state == STATE_BLOCKED && (sample->flags & SAMPLE_READY))
        status |= STATUS_READY;
    for (enum view_mode mode = 0; mode < MODE_COUNT; mode++)
        status |= (uint32_t)!view_counts(view, mode, sample) << (STATUS_MODE_SHIFT + mode);
    struct wait_names names = {sample->syscall, 0};
    if (sample->labels && sample->state != STATE_CPU)
        names.subject = waits_on(view->capture, sample->labels);
    if (names.syscall || names.subject)
        status |= intern(&segments->waits, str_of(names), NULL) << STATUS_WAIT_SHIFT;
    return status;
}

DEFINE_ORDER(compare_keys, uint64_t, COMPARE(*a, *b))

static void lay_out_values(struct segments *segments, struct view *view)
{
    cleanup(map_deinit) struct map sums = {0}; /* thread << 32 | node -> amount */
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    VECTOR(uint64_t) keys = {0};
    for (struct view_value value; value_pass_next(&pass, &value);) {
        uint64_t key = (uint64_t)value.thread << 32 | value.node, sum = map_get(&sums, key);
        if (!value.amount)
            continue;
        if (!sum)
            vector_push(&keys, key);
        map_put(&sums, key, sum + value.amount);
        call_tree_node(&view->stacks, value.node)->self += value.amount;
        call_tree_node(&view->stacks, value.node)->calls++;
    }
    segments->values = pass.totals;
    vector_sort(&keys, compare_keys);
    uint64_t position = view->capture->session.start_ns;
    vector_for_each(key, &keys) {
        thread_id thread = (thread_id)(*key >> 32);
        if (!segments->threads.size || vector_last(&segments->threads)->thread != thread)
            vector_push(&segments->threads, (struct thread_segments){thread, 0});
        uint64_t sum = map_get(&sums, *key);
        segment_list_push(&segments->list,
                          &(struct segment){position, sum, sum, 0, (node_id)*key, 0});
        position += sum;
        vector_last(&segments->threads)->end = segments->list.size;
    }
    vector_deinit(&keys);
    finish_stacks(segments, view);
}

static void add_samples(struct builder *builder, struct timeline *timeline, thread_id thread)
{
    timeline_start(timeline, thread);
    for (struct span span; timeline_next_any_span(timeline, &span);) {
        add_segment(builder,
                    (struct segment){span.start_ns, span.end_ns - span.start_ns, span.duration_ns,
                                     (int64_t)(span.sample.time_ns - span.start_ns), span.node,
                                     status_of(builder->segments, builder->view, &span.sample)});
    }
}

static void add_suspended(struct builder *builder)
{
    struct segments *segments = builder->segments;
    vector_push(&segments->threads, (struct thread_segments){0, segments->list.size});
    cleanup(suspended_pass_deinit) struct suspended_pass pass = {builder->view, .any_mode = true};
    struct capture_value value;
    for (node_id node; suspended_pass_next(&pass, &value, &node);) {
        uint32_t left_out = 1 << MODE_CPU | 1 << MODE_GIL | (uint32_t)pass.is_idle << MODE_ACTIVE;
        process_id process = builder->view->capture->threads.data[value.thread].process;
        add_segment(builder,
                    (struct segment){value.time_ns, 0, value.amount, 0, node,
                                     left_out << STATUS_MODE_SHIFT | process << STATUS_WAIT_SHIFT});
    }
}

void segments_init(struct segments *segments, struct timeline *timeline)
{
    struct view *view = &timeline->view;
    *segments = (struct segments){.list.origin_ns = view->capture->session.start_ns};
    if (view->measure.source == SOURCE_VALUES) {
        lay_out_values(segments, view);
        return;
    }
    memcpy(segments->values.verdicts, timeline->samples.verdicts, sizeof segments->values.verdicts);
    if (view->shows_calls) {
        segments->collection = site_of_gap(&view->sites, COLLECTION_NAME);
        site_of_gap(&view->sites, SMALLER_NAME); /* so that no function comes later */
        segments->longest = xcalloc(view->sites.functions.size, sizeof *segments->longest);
    }
    struct builder builder = {
        .visitor = {enter_call, leave_call, spend},
        .segments = segments,
        .view = view,
        .shrink_at = view->shows_calls ? MAX_WHOLE_TRACE : 2 * (size_t)MAX_SEGMENTS,
        .prune_at = PRUNING_SIZE,
    };
    for (thread_id id = 0; (id = timeline_next_thread(timeline, id));) {
        vector_push(&segments->threads, (struct thread_segments){id, segments->list.size});
        if (view->shows_calls)
            call_totals_visit(view, &timeline->events, id, &builder.visitor);
        else
            add_samples(&builder, timeline, id);
    }
    add_suspended(&builder);
    vector_deinit(&builder.calls);
    finish_stacks(segments, view);
    if ((!view->shows_calls && segments->list.size > MAX_SEGMENTS) || segments->resolution_ns)
        shrink(segments, view, &segments->stacks);
}

void segments_deinit(struct segments *segments)
{
    call_tree_deinit(&segments->stacks);
    segment_list_deinit(&segments->list);
    vector_deinit(&segments->threads);
    intern_deinit(&segments->waits);
    free(segments->site_ns);
    free(segments->longest);
}

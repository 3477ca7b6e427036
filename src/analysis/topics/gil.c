#include "analysis/topics/gil.h"

#include "abi/search.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/gil_number.h"

/* A recorder writes all that it has twice a second, so samples are less out of order than this. */
#define DISORDER_NS (2 * NS_PER_S)

enum {
    PIECE_NS = 10 * NS_PER_MS, /* a hold is cut into pieces, so that a search can stop */
    PIECE_LIMIT = 256,         /* past it the pieces are spread out, which only a forgery needs */
    NEARBY_PERIODS = 3,        /* a wait too short to meet a sample takes one that is this near */
    BATCH_SIZE = 1 << 16,
    /* Waits times holds can be vast. Past this many pairs, a wait is shared among a sample of
     * holds. */
    FREE_PAIRS = 1 << 22,
    PAIRS_PER_SPAN = 256,
};

struct span {
    uint64_t start_ns, end_ns;
    process_id process;
    thread_id thread;
    stack_id stack;
    uint32_t gil; /* its number in the process */
};

typedef VECTOR(struct span) span_list;

struct matcher {
    struct gil_analysis *gil;
    const struct view *view;
    span_list waits, holds, pauses;
    uint64_t latest_ns;
    size_t spare_pairs;
    size_t batch_end, pause_batch_end;
};

DEFINE_ORDER(compare_spans, struct span,
             COMPARE(a->process, b->process) ?: COMPARE(a->gil, b->gil) ?: COMPARE(a->start_ns, b->start_ns))

static const struct span *first_from(const span_list *holds, const struct span *wait,
                                     uint64_t time_ns)
{
    struct span wanted = {.start_ns = time_ns, .process = wait->process, .gil = wait->gil};
    return holds->data +
           partition_point(i, holds->size, compare_spans(&holds->data[i], &wanted) < 0);
}

static uint64_t overlap(const struct span *hold, const struct span *wait)
{
    uint64_t start = MAX(hold->start_ns, wait->start_ns), end = MIN(hold->end_ns, wait->end_ns);
    return hold->thread != wait->thread && end > start ? end - start : 0;
}

static void blame(struct matcher *matcher, node_id place, const struct span *hold, uint64_t ns)
{
    struct row_key key = {{place}};
    python_function_key(matcher->view, hold->stack, key.parts + 1);
    rows_add(&matcher->gil->blames, key, hold->thread, hold->stack, ns);
    key.parts[0] = 0;
    rows_add(&matcher->gil->holders, key, hold->thread, hold->stack, ns);
}

/* Shares `ns` among the holds that overlap `span`. False if none does. */
static bool share(struct matcher *matcher, const struct span *span, uint64_t ns)
{
    if (!matcher->holds.size)
        return false;
    uint64_t earliest = span->start_ns - MIN(span->start_ns, PIECE_NS), total = 0;
    const struct span *first = first_from(&matcher->holds, span, earliest);
    const struct span *end = first_from(&matcher->holds, span, span->end_ns);
    size_t count = (size_t)(end - first), allowed = matcher->spare_pairs + PAIRS_PER_SPAN;
    size_t stride = count / allowed + 1;
    matcher->spare_pairs = allowed - count / stride;
    for (size_t i = 0; i < count; i += stride)
        total += overlap(first + i, span);
    bool any = total > 0;
    node_id place = python_place(matcher->view, span->stack);
    for (size_t i = 0; i < count && total; i += stride) {
        const struct span *hold = first + i;
        uint64_t common = overlap(hold, span);
        uint64_t part = (uint64_t)((unsigned __int128)ns * common / total);
        if (part)
            blame(matcher, place, hold, part);
        ns -= part;
        total -= common;
    }
    return any;
}

/* Matches the waits that end before `until_ns`, and forgets the holds that no other can need. */
static void match(struct matcher *matcher, uint64_t until_ns)
{
    vector_sort(&matcher->holds, compare_spans);
    uint64_t margin = NEARBY_PERIODS * MIN(matcher->view->capture->session.period_ns, NS_PER_S / 8);
    size_t kept = 0;
    vector_for_each(wait, &matcher->waits) {
        struct span nearby = *wait;
        nearby.start_ns -= MIN(nearby.start_ns, margin);
        nearby.end_ns += MIN(~nearby.end_ns, margin);
        if (wait->end_ns > until_ns)
            matcher->waits.data[kept++] = *wait;
        else if (!share(matcher, wait, wait->end_ns - wait->start_ns))
            share(matcher, &nearby, wait->end_ns - wait->start_ns);
    }
    matcher->waits.size = kept;
    kept = 0;
    vector_for_each(hold, &matcher->holds) {
        if (hold->end_ns + DISORDER_NS >= until_ns)
            matcher->holds.data[kept++] = *hold;
    }
    matcher->holds.size = kept;
    matcher->batch_end = 2 * (matcher->holds.size + matcher->waits.size) + BATCH_SIZE;
}

/* The threads that one pause stops all wait at the same time. */
static void merge_pauses(struct matcher *matcher)
{
    vector_sort(&matcher->pauses, compare_spans);
    size_t count = 0;
    vector_for_each(pause, &matcher->pauses) {
        struct span *last = count ? &matcher->pauses.data[count - 1] : NULL;
        if (last && last->process == pause->process && pause->start_ns <= last->end_ns)
            last->end_ns = MAX(last->end_ns, pause->end_ns);
        else
            matcher->pauses.data[count++] = *pause;
    }
    matcher->pauses.size = count;
    matcher->pause_batch_end = 2 * count + BATCH_SIZE;
}

static struct span span_of(const struct capture *capture, const struct capture_sample *sample)
{
    uint64_t start = sample->time_ns;
    if (sample->state == STATE_CPU)
        start -= MIN(start, sample->weight_ns / 2);
    return (struct span){start,
                         start + MIN(sample->weight_ns, ~start),
                         capture->threads.data[sample->thread].process,
                         sample->thread,
                         sample->stack,
                         sample_gil_number(sample)};
}

static void add_hold(struct matcher *matcher, struct span span)
{
    uint64_t end = span.end_ns, piece_ns = MAX(PIECE_NS, (end - span.start_ns) / PIECE_LIMIT);
    for (; span.start_ns < end; span.start_ns += MIN(piece_ns, end - span.start_ns)) {
        span.end_ns = span.start_ns + MIN(PIECE_NS, end - span.start_ns);
        vector_push(&matcher->holds, span);
    }
    matcher->spare_pairs += PAIRS_PER_SPAN;
}

static void add_wait(struct matcher *matcher, const struct capture_sample *sample)
{
    struct gil_analysis *gil = matcher->gil;
    struct span span = span_of(matcher->view->capture, sample);
    struct row_key key = {{python_place(matcher->view, sample->stack)}};
    rows_add(&gil->lines, key, sample->thread, sample->stack, sample->weight_ns);
    key.parts[1] = sample->thread;
    rows_add(&gil->line_threads, key, sample->thread, 0, sample->weight_ns);
    gil->wait_ns += sample->weight_ns;
    vector_push(&matcher->waits, span);
    if ((sample->flags & SAMPLE_WORLD_STOPPED) && !(sample->flags & SAMPLE_ESTIMATED))
        vector_push(&matcher->pauses, span);
    if (matcher->pauses.size > matcher->pause_batch_end)
        merge_pauses(matcher);
}

static void take_sample(struct matcher *matcher, struct capture_sample sample,
                        struct gil_thread *thread)
{
    struct gil_analysis *gil = matcher->gil;
    /* Estimated time has no exact place, and a thread that is kept from running has its samples. */
    if ((sample.flags & SAMPLE_HOLDS_GIL) && !(sample.flags & SAMPLE_ESTIMATED))
        add_hold(matcher, span_of(matcher->view->capture, &sample));
    matcher->latest_ns = MAX(matcher->latest_ns, sample.time_ns);

    if (!is_shown_in_some_mode(view_judge(matcher->view, &sample)))
        return;
    gil->samples++;
    thread->life_ns += sample.weight_ns;
    if (sample.flags & SAMPLE_HOLDS_GIL) {
        thread->held_ns += sample.weight_ns;
        gil->held_ns += sample.weight_ns;
    }
    if (sample.state == STATE_GIL_WAIT || (sample.flags & SAMPLE_WORLD_STOPPED)) {
        thread->wait_ns += sample.weight_ns;
        gil->stops_world &= sample.state != STATE_GIL_WAIT; /* an extension has turned it on */
        add_wait(matcher, &sample);
    }
}

static bool is_free_threaded(const struct capture *capture)
{
    bool any = false;
    for (process_id id = 1; id < capture->processes.size; id++) {
        struct str version = capture_string(capture, capture->processes.data[id].python_version);
        any |= version.size && version.data[version.size - 1] == 't';
    }
    return any;
}

DEFINE_ORDER(compare_threads, struct gil_thread,
             COMPARE(b->wait_ns, a->wait_ns) ?: COMPARE(b->held_ns, a->held_ns) ?: COMPARE(a->id, b->id))

void gil_analysis_init(struct gil_analysis *gil, const struct view *view)
{
    const struct capture *capture = view->capture;
    *gil = (struct gil_analysis){.stops_world = is_free_threaded(capture)};
    auto_free struct gil_thread *threads = xcalloc(capture->threads.size, sizeof *threads);
    struct matcher matcher = {gil, view, .spare_pairs = FREE_PAIRS, .batch_end = BATCH_SIZE,
                              .pause_batch_end = BATCH_SIZE};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        take_sample(&matcher, sample, &threads[sample.thread]);
        if (matcher.holds.size + matcher.waits.size > matcher.batch_end)
            match(&matcher, matcher.latest_ns - MIN(matcher.latest_ns, DISORDER_NS));
    }
    match(&matcher, UINT64_MAX);

    merge_pauses(&matcher);
    gil->pauses = matcher.pauses.size;
    vector_for_each(pause, &matcher.pauses) {
        gil->pause_ns += pause->end_ns - pause->start_ns;
        gil->longest_pause_ns = MAX(gil->longest_pause_ns, pause->end_ns - pause->start_ns);
    }
    vector_deinit(&matcher.waits);
    vector_deinit(&matcher.holds);
    vector_deinit(&matcher.pauses);

    for (thread_id id = 1; id < capture->threads.size; id++) {
        threads[id].id = id;
        if (threads[id].wait_ns || threads[id].held_ns)
            vector_push(&gil->threads, threads[id]);
    }
    vector_sort(&gil->threads, compare_threads);
    rows_sort(&gil->lines);
    rows_sort_in_groups(&gil->line_threads);
    rows_sort_in_groups(&gil->blames);
    rows_sort(&gil->holders);
}

void gil_analysis_deinit(struct gil_analysis *gil)
{
    vector_deinit(&gil->threads);
    rows_deinit(&gil->lines);
    rows_deinit(&gil->line_threads);
    rows_deinit(&gil->blames);
    rows_deinit(&gil->holders);
}

#include "analysis/memory/usage.h"

#include <math.h>

#include "analysis/explain/lines.h"
#include "analysis/memory/blocks.h"
#include "analysis/memory/footprint.h"
#include "analysis/memory/trend.h"
#include "analysis/topics/rows.h"
#include "base/cleanup.h"
#include "capture/memory.h"

enum {
    LEAST_GROWTH = 64 << 10, /* over the part of the range that is looked at */
    RESIDENT_PART = 10,      /* of a line's growth, that has to show in the size of its process */
    LEAST_ERRORS = 2,        /* standard ones; the growth must also be steady */
};

struct line_sums {
    struct line_usage usages[USAGE_COUNT];
    uint64_t most[USAGE_COUNT]; /* the amount of each one's `stack` */
    struct trend trend;
};

struct adder {
    const struct view *view;
    uint64_t from_ns, to_ns;
    struct intern_table keys;
    VECTOR(struct line_sums) lines;   /* by key, less 1 */
    struct map numbers;               /* stack -> key */
    struct map by_stack[USAGE_COUNT]; /* stack -> amount */
};

static void adder_deinit(struct adder *adder)
{
    intern_deinit(&adder->keys);
    vector_deinit(&adder->lines);
    map_deinit(&adder->numbers);
    for (int kind = 0; kind < USAGE_COUNT; kind++)
        map_deinit(&adder->by_stack[kind]);
}

uint64_t estimate_error(struct estimate estimate)
{
    return (uint64_t)sqrt(estimate.variance);
}

double estimate_error_percent(struct estimate estimate)
{
    return fmin(ceil(percent(estimate_error(estimate), estimate.amount)), 100);
}

static site_id line_of_stack(const struct view *view, stack_id stack)
{
    site_id own = own_site_of(view, view->visible[stack]);
    node_id place = python_place(view, stack);
    return own ? own : call_tree_node(&view->stacks, place ? place : view->nothing_visible)->key;
}

static struct line_sums *sums_of(struct adder *adder, stack_id stack)
{
    uint64_t number = map_get(&adder->numbers, stack);
    if (number)
        return &adder->lines.data[number - 1];
    site_id id = line_of_stack(adder->view, stack);
    const struct site *site = site_get(&adder->view->sites, id);
    /* A comprehension is on its caller's line. */
    const uint64_t key[] = {(uintptr_t)site->file.data, site->line,
                            site->line ? 0 : site->function};
    number = intern(&adder->keys, str_of(key), NULL);
    if (number > adder->lines.size)
        vector_push(&adder->lines, (struct line_sums){0});
    map_put(&adder->numbers, stack, number);
    return &adder->lines.data[number - 1];
}

static void add(struct adder *adder, enum usage_kind kind, const struct capture_value *value)
{
    if (!value->amount)
        return;
    struct line_sums *sums = sums_of(adder, value->stack);
    struct line_usage *usage = &sums->usages[kind];
    usage->bytes.amount += value->amount;
    usage->bytes.variance += value_variance(adder->view->capture, value);
    usage->objects += value_objects(value);
    uint64_t amount = map_get(&adder->by_stack[kind], value->stack) + value->amount;
    map_put(&adder->by_stack[kind], value->stack, amount);
    if (amount > sums->most[kind]) {
        sums->most[kind] = amount;
        usage->stack = value->stack;
    }
}

static void add_to_trend(struct adder *adder, const struct block *block)
{
    bool is_present[TREND_POINTS];
    for (int point = 0; point < TREND_POINTS; point++) {
        is_present[point] =
            block_is_present(block, trend_time(adder->from_ns, adder->to_ns, point));
        if (is_present[point])
            sums_of(adder, block->value.stack)->trend.levels[point] += block->value.amount;
    }
    /* Only what came or went in between adds to the error of the difference. */
    if (is_present[0] != is_present[TREND_POINTS - 1])
        add(adder, USAGE_GROWTH, &block->value);
}

static void add_blocks(struct adder *adder, uint64_t peak_ns)
{
    const struct view *view = adder->view;
    cleanup(block_pass_deinit) struct block_pass pass;
    block_pass_init(&pass, view->capture);
    for (struct block block; block_pass_next(&pass, &block);) {
        struct capture_value at_any_time = block.value;
        at_any_time.time_ns = view->from_ns;
        if (view_judge_value(view, &at_any_time) != VERDICT_SHOWN)
            continue;
        add_to_trend(adder, &block);
        if (block_is_present(&block, peak_ns))
            add(adder, USAGE_PEAK, &block.value);
        if (view_judge_value(view, &block.value) != VERDICT_SHOWN)
            continue;
        if (block.freed_ns >= view->to_ns)
            add(adder, USAGE_LIVE, &block.value);
        else if (!block.is_carried && block.freed_ns - block.value.time_ns < BRIEF_LIFE_NS)
            add(adder, USAGE_BRIEF, &block.value);
    }
}

static void add_faults(struct adder *adder)
{
    const struct capture *capture = adder->view->capture;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);) {
        if (measure_is(capture, value.measure, MEASURE_RESIDENT) &&
            view_judge_value(adder->view, &value) == VERDICT_SHOWN)
            add(adder, USAGE_TOUCHED, &value);
    }
}

static void settle_growth(const struct adder *adder, struct line_sums *sums)
{
    struct estimate *growth = &sums->usages[USAGE_GROWTH].bytes;
    uint64_t rise = trend_rise(&sums->trend);
    if (rise < LEAST_GROWTH || rise < LEAST_ERRORS * estimate_error(*growth)) {
        growth->amount = 0;
        return;
    }
    growth->amount = trend_rate(&sums->trend, adder->from_ns, adder->to_ns);
    growth->variance *= pow((double)growth->amount / (double)rise, 2);
}

/*
 * After an attach the frees of older blocks are not seen, so a full cache seems to grow while it
 * replaces them. But then the process does not grow, and it began with room for the new ones.
 */
static bool only_replaces_older_blocks(const struct adder *adder)
{
    uint64_t rise = 0, live = 0;
    vector_for_each(sums, &adder->lines) {
        if (!sums->usages[USAGE_GROWTH].bytes.amount)
            continue;
        rise += trend_rise(&sums->trend);
        live += sums->trend.levels[TREND_POINTS - 1];
    }
    if (!rise)
        return false;
    cleanup(footprint_deinit) struct footprint footprint;
    footprint_init(&footprint, adder->view);
    uint64_t first_ns = trend_time(adder->from_ns, adder->to_ns, 0);
    uint64_t last_ns = trend_time(adder->from_ns, adder->to_ns, TREND_POINTS - 1);
    return live <= footprint_level(&footprint, adder->from_ns) &&
           footprint_level(&footprint, last_ns) <
               footprint_level(&footprint, first_ns) + rise / RESIDENT_PART;
}

static site_id callee_of(const struct view *view, const struct line_usage *usage)
{
    site_id callee = 0;
    for (node_id id = view->visible[usage->stack]; id;) {
        const struct call_node *node = call_tree_node(&view->stacks, id);
        if (node->key == usage->site)
            return callee;
        callee = node->key;
        id = node->parent;
    }
    return 0;
}

DEFINE_ORDER(compare_lines, struct line_usage,
             a->bytes.amount != b->bytes.amount ? COMPARE(b->bytes.amount, a->bytes.amount)
                                                : COMPARE(a->site, b->site))

static void fill_table(struct usage_table *table, const struct adder *adder, enum usage_kind kind)
{
    vector_for_each(sums, &adder->lines) {
        struct line_usage line = sums->usages[kind];
        if (!line.bytes.amount)
            continue;
        line.site = line_of_stack(adder->view, line.stack);
        line.callee = callee_of(adder->view, &line);
        table->total.amount += line.bytes.amount;
        table->total.variance += line.bytes.variance;
        vector_push(&table->lines, line);
    }
    vector_sort(&table->lines, compare_lines);
}

void usage_init(struct usage *usage, const struct view *view)
{
    const struct capture *capture = view->capture;
    *usage = (struct usage){0};
    if (!capture_has_memory_stacks(capture))
        return;
    usage->peak = live_peak_find(view, 0, view->to_ns - 1);
    cleanup(adder_deinit) struct adder adder = {view, view_clamp(view, capture->session.start_ns),
                                                .to_ns = view_clamp(view, capture->end_ns)};
    adder.to_ns = MAX(adder.to_ns, adder.from_ns);
    add_blocks(&adder, usage->peak.time_ns);
    add_faults(&adder);
    vector_for_each(sums, &adder.lines)
        settle_growth(&adder, sums);
    for (enum usage_kind kind = 0; kind < USAGE_COUNT; kind++) {
        if (kind != USAGE_GROWTH || !only_replaces_older_blocks(&adder))
            fill_table(&usage->tables[kind], &adder, kind);
    }
}

void usage_deinit(struct usage *usage)
{
    for (int kind = 0; kind < USAGE_COUNT; kind++)
        vector_deinit(&usage->tables[kind].lines);
}

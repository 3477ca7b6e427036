#include "analysis/memory/footprint.h"

#include "abi/search.h"
#include "analysis/memory/blocks.h"
#include "analysis/memory/trend.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/memory.h"

enum {
    /* Less is what any program does while it starts. */
    SHORTEST_GROWTH_NS = 2000 * NS_PER_MS,
    LEAST_GROWTH = 8 << 20,
    LEAST_GROWTH_PERCENT = 2,
};

enum counter {
    COUNTER_OTHER,
    COUNTER_RSS,
    COUNTER_ANONYMOUS,
    COUNTER_FILE,
    COUNTER_SHARED,
    COUNTER_PEAK,
    COUNTER_USE,
    COUNTER_LIMIT,
    COUNTER_KILLS,
    COUNTER_COUNT,
};

static const char *const counter_names[COUNTER_COUNT] = {
    NULL,
    MEASURE_RSS,
    MEASURE_RSS_ANONYMOUS,
    MEASURE_RSS_FILE,
    MEASURE_RSS_SHARED,
    MEASURE_RSS_PEAK,
    MEASURE_CGROUP_USE,
    MEASURE_CGROUP_LIMIT,
    MEASURE_CGROUP_KILLS,
};

struct followed {
    struct process_footprint footprint;
    uint64_t levels[COUNTER_COUNT];
    bool is_shown;
};

static void note_use(struct footprint *footprint, uint64_t use, uint64_t limit)
{
    double share = percent(use, limit);
    double highest = percent(footprint->cgroup_use, footprint->cgroup_limit);
    if (share > highest || (!footprint->cgroup_limit && use > footprint->cgroup_use)) {
        footprint->cgroup_use = use;
        footprint->cgroup_limit = limit;
    }
}

static void take_counter(struct footprint *footprint, struct followed *followed,
                         enum counter counter, const struct capture_value *value)
{
    struct process_footprint *process = &followed->footprint;
    const uint64_t *levels = followed->levels;
    if (counter == COUNTER_USE)
        note_use(footprint, value->amount, levels[COUNTER_LIMIT]);
    footprint->has_kills |= counter == COUNTER_KILLS && value->amount;
    if (counter == COUNTER_RSS && followed->is_shown) {
        vector_push(&process->readings,
                    (struct size_reading){value->time_ns, levels[COUNTER_ANONYMOUS],
                                          levels[COUNTER_FILE], levels[COUNTER_SHARED]});
        if (reading_total(vector_last(&process->readings)) >= reading_total(&process->highest))
            process->highest = *vector_last(&process->readings);
    }
    if ((counter == COUNTER_RSS || counter == COUNTER_PEAK) && value->amount > process->peak) {
        process->peak = value->amount;
        process->peak_ns = value->time_ns;
    }
}

/* The reading that stood at that time, or the first. */
static const struct size_reading *footprint_at(const struct process_footprint *process,
                                               uint64_t time_ns)
{
    const struct size_reading *readings = process->readings.data;
    size_t after = partition_point(i, process->readings.size, readings[i].time_ns <= time_ns);
    return &readings[after ? after - 1 : 0];
}

/* Pages of files are left out, since the kernel can take them back. */
static uint64_t find_growth(const struct process_footprint *process)
{
    uint64_t from_ns = process->readings.data[0].time_ns;
    uint64_t to_ns = vector_last(&process->readings)->time_ns;
    struct trend trend;
    for (int point = 0; point < TREND_POINTS; point++) {
        const struct size_reading *then = footprint_at(process, trend_time(from_ns, to_ns, point));
        trend.levels[point] = then->anonymous + then->shared;
    }
    uint64_t rise = trend_rise(&trend);
    bool counts = to_ns - from_ns >= SHORTEST_GROWTH_NS && rise >= LEAST_GROWTH &&
                  percent(rise, trend.levels[0]) >= LEAST_GROWTH_PERCENT;
    return counts ? trend_rate(&trend, from_ns, to_ns) : 0;
}

DEFINE_ORDER(compare_readings, struct size_reading, COMPARE(a->time_ns, b->time_ns))
DEFINE_ORDER(compare_peaks, struct process_footprint,
             a->peak != b->peak ? COMPARE(b->peak, a->peak) : COMPARE(a->process, b->process))

void footprint_init(struct footprint *footprint, const struct view *view)
{
    *footprint = (struct footprint){0};
    const struct capture *capture = view->capture;
    if (!capture_has_measure(capture, MEASURE_RSS))
        return;
    auto_free uint8_t *counters = xcalloc(capture->measures.size, 1);
    for (measure_id id = 1; id < capture->measures.size; id++) {
        for (int counter = COUNTER_RSS; counter < COUNTER_COUNT; counter++) {
            if (measure_is(capture, id, counter_names[counter]))
                counters[id] = (uint8_t)counter;
        }
    }
    auto_free struct followed *all = xcalloc(capture->processes.size, sizeof *all);
    for (thread_id id = 1; id < capture->threads.size; id++)
        all[capture->threads.data[id].process].is_shown |= view_has_thread(view, id);

    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);) {
        struct followed *followed = &all[capture->threads.data[value.thread].process];
        followed->levels[counters[value.measure]] = value.amount;
        if (value.time_ns >= view->from_ns && value.time_ns < view->to_ns)
            take_counter(footprint, followed, counters[value.measure], &value);
    }
    for (process_id id = 1; id < capture->processes.size; id++) {
        struct process_footprint *process = &all[id].footprint;
        if (!process->readings.size)
            continue;
        process->process = id;
        vector_sort(&process->readings, compare_readings);
        process->growth = find_growth(process);
        vector_push(&footprint->processes, *process);
    }
    vector_sort(&footprint->processes, compare_peaks);
}

void footprint_deinit(struct footprint *footprint)
{
    vector_for_each(process, &footprint->processes)
        vector_deinit(&process->readings);
    vector_deinit(&footprint->processes);
}

uint64_t footprint_level(const struct footprint *footprint, uint64_t time_ns)
{
    uint64_t level = 0;
    vector_for_each(process, &footprint->processes) {
        const struct size_reading *then = footprint_at(process, time_ns);
        level += then->anonymous + then->shared;
    }
    return level;
}

const struct process_footprint *footprint_fastest(const struct footprint *footprint)
{
    const struct process_footprint *fastest = NULL;
    vector_for_each(process, &footprint->processes) {
        if (process->growth > (fastest ? fastest->growth : 0))
            fastest = process;
    }
    return fastest;
}

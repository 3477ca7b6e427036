#include "analysis/measure.h"

#include <stdio.h>

#include "analysis/memory/blocks.h"
#include "base/clock.h"
#include "capture/memory.h"

const char *mode_title(enum view_mode mode)
{
    static const char *const titles[MODE_COUNT] = {
        [MODE_CPU] = "CPU time",
        [MODE_WALL] = "wall time",
        [MODE_GIL] = "time holding the GIL",
        [MODE_ACTIVE] = "active time",
    };
    return titles[mode];
}

/* A trace measures elapsed time, so without samples --mode wall asks for nothing else. */
static bool chooses_calls(const struct capture *capture, const struct view_options *options)
{
    return capture_is_trace(capture) &&
           (!options->mode_given || (options->mode == MODE_WALL && !capture->session.period_ns));
}

/* Amounts in different units are never added: the first unit of that name stands. */
static void choose_values(struct measure *measure, const struct capture *capture, const char *name)
{
    string_id unit = 0;
    measure->is_chosen = xcalloc(capture->measures.size, sizeof(bool));
    for (measure_id id = 1; id < capture->measures.size; id++) {
        const struct capture_measure *own = &capture->measures.data[id];
        if (own->kind != MEASURE_AMOUNT || (unit && own->unit != unit) ||
            !str_equal(capture_string(capture, own->name), str_from(name)))
            continue;
        unit = own->unit;
        measure->is_chosen[id] = true;
        measure->period = MAX(measure->period, own->period);
    }
    measure->source = SOURCE_VALUES;
    measure->name = name;
    measure->unit = unit ? capture_string(capture, unit).data : "count";
    bool shows_in_amounts = strcmp(measure->unit, UNIT_NANOSECONDS) == 0 ||
                            strcmp(measure->unit, "bytes") == 0 ||
                            strcmp(measure->unit, "count") == 0;
    measure->title = shows_in_amounts ? xstrdup(name) : xasprintf("%s (%s)", name, measure->unit);
}

static void choose_memory(struct measure *measure, const struct capture *capture,
                          enum memory_mode mode)
{
    static const char *const titles[MEMORY_MODE_COUNT] = {
        [MEMORY_ALLOCATED] = "allocated memory",
        [MEMORY_LIVE] = "live memory",
        [MEMORY_PEAK] = "memory at the peak",
        [MEMORY_TOUCHED] = "first-touched memory",
    };
    const char *name = mode == MEMORY_TOUCHED ? MEASURE_RESIDENT : MEASURE_ALLOCATED;
    if (mode != MEMORY_TOUCHED && !capture_has_measure(capture, name))
        name = MEASURE_CARRIED;
    choose_values(measure, capture, name);
    free(measure->title);
    measure->title = xstrdup(titles[mode]);
    measure->memory = mode;
    measure->name = memory_mode_name(mode);
    measure->unit = MEMORY_UNIT;
}

/* An imported heap profile has no time to show. */
static enum memory_mode chosen_memory(const struct capture *capture,
                                      const struct view_options *options)
{
    if (!options->mode_given && !capture->session.period_ns && !capture_is_trace(capture) &&
        capture_has_measure(capture, MEASURE_ALLOCATED))
        return MEMORY_LIVE;
    return memory_mode_named(options->measure);
}

void measure_init(struct measure *measure, const struct capture *capture,
                  const struct view_options *options)
{
    *measure = (struct measure){
        .unit = UNIT_NANOSECONDS, .item = "sample", .items = "samples", .quantum = 1};
    if (chosen_memory(capture, options)) {
        choose_memory(measure, capture, chosen_memory(capture, options));
    } else if (options->measure) {
        choose_values(measure, capture, options->measure);
    } else if (chooses_calls(capture, options)) {
        measure->source = SOURCE_CALLS;
        measure->name = view_mode_names[MODE_WALL];
        measure->title = xstrdup("traced time");
        measure->item = "call";
        measure->items = "calls";
    } else {
        measure->name = view_mode_names[options->mode];
        measure->title = xstrdup(mode_title(options->mode));
        measure->period = measure->quantum =
            capture->session.period_ns ? capture->session.period_ns : NS_PER_US;
    }
}

void measure_deinit(struct measure *measure)
{
    free(measure->title);
    free(measure->is_chosen);
    *measure = (struct measure){0};
}

struct quantity format_amount(const char *unit, uint64_t amount)
{
    if (strcmp(unit, UNIT_NANOSECONDS) == 0)
        return format_duration(amount);
    return strcmp(unit, "bytes") == 0 ? format_size(amount) : format_count(amount);
}

struct quantity format_change(const char *unit, int64_t amount)
{
    struct quantity change = {"0"};
    if (amount)
        snprintf(change.text, sizeof change.text, "%c%.30s", amount < 0 ? '-' : '+',
                 format_amount(unit, amount < 0 ? -(uint64_t)amount : (uint64_t)amount).text);
    return change;
}

struct amount_key amount_key(const char *unit, const char *stem)
{
    struct amount_key key;
    snprintf(key.text, sizeof key.text, "%.30s_%.60s", stem,
             strcmp(unit, UNIT_NANOSECONDS) == 0 ? "ns" : unit);
    return key;
}

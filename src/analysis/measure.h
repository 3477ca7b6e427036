/*
 * What a view adds up: a kind of time in its samples, the time of its traced calls, or the values
 * of one of the capture's own measures. Views name and format amounts through this, and know no
 * unit.
 */
#pragma once

#include "analysis/view_options.h"
#include "base/text/units.h"
#include "capture/read/reader.h"

#define UNIT_NANOSECONDS "nanoseconds"

enum measure_source {
    SOURCE_SAMPLES,
    SOURCE_CALLS,
    SOURCE_VALUES,
};

struct measure {
    enum measure_source source;
    enum memory_mode memory;  /* if the values are those of capture/memory.h */
    const char *name;         /* for programs: "cpu" */
    char *title;              /* for people: "CPU time". Like the name and unit, not escaped */
    const char *unit;         /* as in pprof: "nanoseconds", "bytes", "count" or any other */
    const char *item, *items; /* what the amounts came in: "sample" or "call", and its plural */
    uint64_t period;          /* the mean amount between samples; 0 if nothing was left to chance */
    /*
     * The amount that counts as one in formats that count, such as folded stacks: the period of
     * samples of time, and otherwise 1.
     */
    uint64_t quantum;
    bool *
        is_chosen; /* by the capture's measure id; a merge may hold one name with several periods */
};

void measure_init(struct measure *measure, const struct capture *capture,
                  const struct view_options *options);

/* Accepts a zeroed one. */
void measure_deinit(struct measure *measure);

/* "12.3 ms", "1.50 kB" or "1,234". */
struct quantity format_amount(const char *unit, uint64_t amount);

/* "+12.3 ms", "-950 B" or "0". */
struct quantity format_change(const char *unit, int64_t amount);

struct amount_key {
    char text[96];
};

/* A key of JSON: "self_ns" or "self_bytes" for the stem "self". */
struct amount_key amount_key(const char *unit, const char *stem);

/* "CPU time", "wall time", "active time" or "time holding the GIL". */
const char *mode_title(enum view_mode mode);

/* What --mode counts, apart from idle waits, which only view_counts can tell. */
static inline bool mode_counts(enum view_mode mode, const struct capture_sample *sample)
{
    if (mode == MODE_CPU)
        return sample->state == STATE_CPU;
    return mode != MODE_GIL || (sample->flags & SAMPLE_HOLDS_GIL);
}

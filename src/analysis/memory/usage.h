/*
 * Which lines use memory, and how. A block or a page belongs to the innermost line of the user's
 * own code in its stack; without one, to the innermost Python line, or else the innermost function.
 */
#pragma once

#include "analysis/memory/peak.h"
#include "base/clock.h"

#define BRIEF_LIFE_NS (100 * NS_PER_MS)

enum usage_kind {
    USAGE_PEAK,    /* as in --mode peak */
    USAGE_GROWTH,  /* in bytes a second, of the lines whose live memory keeps growing */
    USAGE_BRIEF,   /* freed within BRIEF_LIFE_NS */
    USAGE_LIVE,    /* as in --mode live */
    USAGE_TOUCHED, /* as in --mode resident */
    USAGE_COUNT,
};

struct estimate {
    uint64_t amount;
    double variance;
};

/* The standard error; and the same as a percentage, rounded up, from 0 to 100. */
uint64_t estimate_error(struct estimate estimate);
double estimate_error_percent(struct estimate estimate);

struct line_usage {
    site_id site;
    struct estimate bytes;
    double objects;
    stack_id stack; /* the one with most of it */
    site_id callee; /* the first call out of the line in that stack, or 0 */
};

struct usage {
    struct live_peak peak;
    struct usage_table {
        VECTOR(struct line_usage) lines; /* the largest first */
        struct estimate total;
    } tables[USAGE_COUNT];
};

/* Of the view's threads, time range and focus, whatever its mode. */
void usage_init(struct usage *usage, const struct view *view);

/* Accepts a zeroed one. */
void usage_deinit(struct usage *usage);

/*
 * Whether an amount of memory keeps growing. It is looked at in six places, from 40% to 90% of a
 * span, since a program warms up at its start and cleans up at its end.
 */
#pragma once

#include <stdint.h>

enum {
    TREND_POINTS = 6
};

struct trend {
    uint64_t levels[TREND_POINTS];
};

uint64_t trend_time(uint64_t from_ns, uint64_t to_ns, int point);

/* How much it rose from the first point to the last; 0 unless it did so steadily, to the end. */
uint64_t trend_rise(const struct trend *trend);

/* That rise in bytes a second. */
uint64_t trend_rate(const struct trend *trend, uint64_t from_ns, uint64_t to_ns);

#include "analysis/memory/trend.h"

#include "base/alloc.h"
#include "base/clock.h"

enum {
    INTERVALS = TREND_POINTS - 1
};

uint64_t trend_time(uint64_t from_ns, uint64_t to_ns, int point)
{
    return from_ns + (to_ns - from_ns) / 10 * (uint64_t)(4 + point);
}

/* One interval may be flat, as where a table waits to double, but none may fall by much. */
uint64_t trend_rise(const struct trend *trend)
{
    const uint64_t *levels = trend->levels;
    if (levels[INTERVALS] <= levels[0])
        return 0;
    uint64_t rise = levels[INTERVALS] - levels[0], least = rise / INTERVALS / 4;
    int flat = 0;
    for (int i = 1; i <= INTERVALS; i++) {
        if (levels[i] + least < levels[i - 1])
            return 0;
        if (levels[i] <= levels[i - 1] + least)
            flat += i == INTERVALS ? 2 : 1;
    }
    return flat <= 1 ? rise : 0;
}

uint64_t trend_rate(const struct trend *trend, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t span_ns = trend_time(from_ns, to_ns, INTERVALS) - trend_time(from_ns, to_ns, 0);
    return (uint64_t)((double)trend_rise(trend) * NS_PER_S / (double)MAX(span_ns, NS_PER_MS));
}

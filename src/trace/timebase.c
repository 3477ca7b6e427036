#include "trace/timebase.h"

#include <stdlib.h>

#include "abi/trace/trace_clock.h"
#include "base/clock.h"
#include "base/util.h"

enum {
    TRIES = 5,
    READINGS = 64,
    FIRST_SPAN_NS = NS_PER_MS,
    LONGEST_INTERVAL_NS = 100 * NS_PER_MS,
    JUMP_NS = NS_PER_MS,
};

/* An interrupt can fall between the readings, so the tightest of a few is taken. */
static struct clock_pair read_pair(void)
{
    struct clock_pair best = {0};
    uint64_t best_width = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = trace_ticks(), ns = clock_now(), width = trace_ticks() - before;
        if (width <= best_width) {
            best = (struct clock_pair){before + width / 2, ns};
            best_width = width;
        }
    }
    return best;
}

static void set_last(struct timebase *timebase, struct clock_pair pair)
{
    timebase->last = pair;
    unsigned __int128 span = (unsigned __int128)(pair.ns - timebase->first.ns) << 32;
    timebase->scale = (int64_t)(span / MAX(pair.ticks - timebase->first.ticks, 1));
}

static uint32_t ticks_of_one_reading(void)
{
    uint64_t best = UINT32_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t first = trace_ticks(), last = first;
        for (int j = 0; j < READINGS; j++)
            last = trace_ticks();
        best = MIN(best, (last - first) / READINGS);
    }
    return (uint32_t)best;
}

void timebase_init(struct timebase *timebase)
{
    timebase->first = read_pair();
    struct timespec span = clock_timespec(FIRST_SPAN_NS);
    while (nanosleep(&span, &span) < 0)
        continue;
    set_last(timebase, read_pair());
    timebase->reading_ns = (uint32_t)timebase_duration_ns(timebase, ticks_of_one_reading());
}

void timebase_update(struct timebase *timebase, uint64_t now_ns)
{
    uint64_t known_ns = timebase->last.ns - timebase->first.ns;
    if (now_ns < timebase->last.ns + MAX(MIN(known_ns, LONGEST_INTERVAL_NS), FIRST_SPAN_NS))
        return;
    struct clock_pair pair = read_pair();
    /* The two clocks part when the machine is suspended. The rate stays what it was. */
    if (llabs((int64_t)(timebase_ns(timebase, pair.ticks) - pair.ns)) > JUMP_NS)
        timebase->first = timebase->last = pair;
    else
        set_last(timebase, pair);
}

uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t duration_ns)
{
    unsigned __int128 ticks = ((unsigned __int128)duration_ns << 32) / MAX(timebase->scale, 1);
    return (uint64_t)MIN(ticks, UINT64_MAX);
}

/* Turns the agents' ticks into CLOCK_MONOTONIC, from pairs of readings of the two. */
#pragma once

#include <stdint.h>

struct clock_pair {
    uint64_t ticks, ns;
};

struct timebase {
    struct clock_pair first, last;
    int64_t scale;       /* nanoseconds in 2^32 ticks */
    uint32_t reading_ns; /* how long it takes to read the ticks */
};

/* Takes a millisecond. */
void timebase_init(struct timebase *timebase);

/* Takes a new pair if one is due. */
void timebase_update(struct timebase *timebase, uint64_t now_ns);

uint64_t timebase_ticks_in(const struct timebase *timebase, uint64_t duration_ns);

static inline uint64_t timebase_duration_ns(const struct timebase *timebase, uint32_t ticks)
{
    return (uint64_t)((__int128)ticks * timebase->scale >> 32);
}

/* The ticks come from a target, so a time far ahead, or before the boot, is cut to a day ahead. */
static inline uint64_t timebase_ns(const struct timebase *timebase, uint64_t ticks)
{
    __int128 scaled = (__int128)(int64_t)(ticks - timebase->last.ticks) * timebase->scale;
    uint64_t ns = timebase->last.ns + (uint64_t)(scaled >> 32);
    uint64_t latest = timebase->last.ns + UINT64_C(86400000000000);
    return ns < latest ? ns : latest;
}

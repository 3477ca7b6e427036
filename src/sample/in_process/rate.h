/* How fast, and on which timers, the sampling agent can sample here. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct rate {
    uint64_t period_ns; /* the one that was asked for, or else the shortest that there is */
    uint64_t tick_ns;   /* between the kernel's ticks */
    bool uses_perf;
    bool ticks_in_user_mode_only; /* see struct sampler_control */
};

/* Returns why the period is longer than `wanted_ns`, or NULL. `rate` is set either way. */
struct error *rate_find(uint64_t wanted_ns, struct rate *rate) must_check;

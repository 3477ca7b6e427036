#include "sample/detuning.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"

enum {
    STEADY_TICKS = 100,
    STEADY_NS = 100 * NS_PER_MS,
    DETUNING_SHARE = 40, /* the period is off by one to three parts in this many */
};

uint64_t detuning_interval(uint64_t period_ns)
{
    return MAX(STEADY_TICKS * period_ns, STEADY_NS);
}

void detuning_advance(struct detuning *detuning, uint64_t period_ns)
{
    uint64_t least_ns = period_ns / DETUNING_SHARE, made_up_ns = detuning->added_ns;
    detuning->added_ns = made_up_ns ? 0 : least_ns + (uint64_t)random() % (2 * least_ns);
    detuning->period_ns = period_ns + detuning->added_ns - made_up_ns;
    /* A new period starts the clock anew, which loses half a tick on average. */
    detuning->tick_ns =
        detuning->period_ns + detuning->period_ns / (2 * detuning_interval(period_ns) / period_ns);
}

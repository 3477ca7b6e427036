#include "sample/detuning.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"

enum {
    STEADY_TICKS = 15,
    STEADY_NS = 15 * NS_PER_MS,
    /* A period is off by up to half of what it has beyond this, which leaves time for a sample. */
    FIRM_NS = 40 * NS_PER_US,
    LEAST_RANGE_SHARE = 8,
};

uint64_t detuning_interval(uint64_t period_ns)
{
    return MAX(STEADY_TICKS * period_ns, STEADY_NS);
}

/* Small parts are likelier than large ones. A sharp end of the range would favour a loop there. */
static uint64_t random_part(uint64_t period_ns)
{
    uint64_t range_ns =
        MAX((period_ns - MIN(period_ns, FIRM_NS)) / 2, period_ns / LEAST_RANGE_SHARE);
    uint64_t first = (uint64_t)random() % range_ns, second = (uint64_t)random() % range_ns;
    return 1 + MIN(first, second);
}

void detuning_advance(struct detuning *detuning, uint64_t period_ns, uint64_t steady_ns)
{
    uint64_t made_up_ns = detuning->added_ns;
    detuning->added_ns = made_up_ns ? 0 : random_part(period_ns);
    detuning->period_ns = period_ns + detuning->added_ns - made_up_ns;
    /* A new period starts the clock anew, which loses half a tick on average. */
    detuning->tick_ns = detuning->period_ns + detuning->period_ns / (2 * steady_ns / period_ns);
}

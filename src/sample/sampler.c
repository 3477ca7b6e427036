#include "sample/sampler.h"

#include "base/clock.h"

enum {
    PAUSED_TICK_NS = 10 * NS_PER_MS
};

void sampler_init(struct sampler *sampler, const struct sampler_methods *methods,
                  struct tracker *tracker, const struct sampler_options *options)
{
    *sampler = (struct sampler){
        .source = {&methods->source, .fd = -1},
        .methods = methods,
        .options = *options,
        .registry = tracker->registry,
        .tracker = tracker,
        .outside = {.tracker = tracker},
        .random = clock_now() | 1,
    };
    tracker->period_ns = options->period_ns;
}

/* Marsaglia's xorshift. */
static uint64_t next_random(struct sampler *sampler)
{
    sampler->random ^= sampler->random << 13;
    sampler->random ^= sampler->random >> 7;
    return sampler->random ^= sampler->random << 17;
}

uint64_t sampler_new_image(struct sampler *sampler)
{
    return next_random(sampler);
}

uint64_t sampler_next_tick(struct sampler *sampler, uint64_t due_ns, uint64_t period_ns)
{
    if (sampler->registry->is_paused)
        return clock_now() + MAX(period_ns, PAUSED_TICK_NS);
    /* Ticks that were missed are not made up for: the next sample stands for their time. */
    uint64_t next = due_ns + period_ns * 3 / 4 + next_random(sampler) % (period_ns / 2);
    return MAX(next, clock_now() + period_ns / 4);
}

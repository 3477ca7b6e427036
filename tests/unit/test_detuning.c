/* Samples a simulated loop in which one of two equal halves has a stack that is slow to copy. */
#include <stdlib.h>

#include "base/clock.h"
#include "sample/detuning.h"
#include "unit.h"

enum {
    PERIOD_NS = NS_PER_MS,
    DEEP_SAMPLE_NS = 35 * NS_PER_US,
    TICKS = 100000,
};

static double share_of_deep_half(uint64_t loop_ns)
{
    struct detuning detuning = {.period_ns = PERIOD_NS, .tick_ns = PERIOD_NS};
    uint64_t own_ns = 0, steady_ns = 0, deep_ns = 0, all_ns = 0;
    for (int tick = 0; tick < TICKS; tick++) {
        own_ns += detuning.period_ns;
        all_ns += detuning.tick_ns;
        if (own_ns % loop_ns < loop_ns / 2) {
            deep_ns += detuning.tick_ns;
            own_ns -= DEEP_SAMPLE_NS;
        }
        steady_ns += detuning.period_ns;
        if (steady_ns >= detuning_interval(PERIOD_NS)) {
            own_ns += (uint64_t)random() % detuning.period_ns;
            detuning_advance(&detuning, PERIOD_NS, steady_ns);
            steady_ns = 0;
        }
    }
    return (double)deep_ns / (double)all_ns;
}

TEST(no_loop_near_the_period_is_pulled_into_step)
{
    for (uint64_t loop_ns = PERIOD_NS / 2; loop_ns < 5 * PERIOD_NS / 2; loop_ns += PERIOD_NS / 50)
        assert_float_equal(share_of_deep_half(loop_ns), 0.5, 0.025);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_loop_near_the_period_is_pulled_into_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

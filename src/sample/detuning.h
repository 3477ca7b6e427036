/*
 * A perf clock has no jitter, so it would stay in step with a loop of its own period. The delay of
 * a sample can even pull a loop of nearly that period into step, and the more so where a deep stack
 * makes some samples slower than others. So the period is often made longer by a random part, and
 * the next time as much shorter. That part must be large beside the delay.
 */
#pragma once

#include <stdint.h>

/* Start with a zeroed one, for a clock that has the period that was asked for. */
struct detuning {
    uint64_t added_ns;  /* to be made up for at the next change */
    uint64_t period_ns; /* to give to the clock */
    uint64_t tick_ns;   /* what each of its ticks then stands for */
};

/* The least time for which a clock keeps one period. */
uint64_t detuning_interval(uint64_t period_ns);

/* `steady_ns` is how long the last period was kept. */
void detuning_advance(struct detuning *detuning, uint64_t period_ns, uint64_t steady_ns);

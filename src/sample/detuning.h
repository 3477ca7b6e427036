/*
 * A perf clock has no jitter, so it would stay in step with a loop of its own period. The delay of
 * a sample can even pull a loop of nearly that period into step. So the period is now and then made
 * a few percent longer, and the next time as much shorter.
 */
#pragma once

#include <stdint.h>

/* Start with a zeroed one, for a clock that has the period that was asked for. */
struct detuning {
    uint64_t added_ns;  /* to be made up for at the next change */
    uint64_t period_ns; /* to give to the clock */
    uint64_t tick_ns;   /* what each of its ticks then stands for */
};

/* How long a clock keeps one period. */
uint64_t detuning_interval(uint64_t period_ns);

void detuning_advance(struct detuning *detuning, uint64_t period_ns);

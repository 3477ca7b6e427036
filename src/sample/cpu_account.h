/*
 * Makes a thread's CPU samples add up to its CPU clock, in every back end.
 *
 * A sample keeps its nominal weight, which is what makes shares unbiased, for as long as the sum
 * stays close to the clock. Past that, the clock corrects it. So a late timer, a lost event or a
 * thread that runs in step with the timer can move time between stacks, but never changes the
 * total.
 *
 * A thread or child that lives for less than a period is sampled only now and then. Those that are
 * sampled stand for those that are not.
 */
#pragma once

#include "sample/observation.h"
#include "sample/tick_claims.h"

/* The thread's clock has moved on by that much. Tell it before each sample, and at its end. */
void cpu_account_add(struct thread *thread, int64_t ran_ns);

/*
 * Sets the weight of a CPU sample that stands for `nominal_ns` of ticks, and writes it.
 * `reserved_ns` is kept back for skipped ticks that a later sample will stand for
 * (abi/walk/budget.h). What is left over is written when the thread ends, or the recording pauses
 * or ends.
 */
void cpu_account_write(struct thread *thread, struct observation *observation, uint64_t nominal_ns,
                       uint64_t reserved_ns);

/* The same for a sample of the agent's, which comes from a perf clock or from the kernel's tick. */
void cpu_account_write_mixed(struct thread *thread, struct observation *observation,
                             struct mixed_sample mixed);

/*
 * Weighs the kernel's ticks where they are mixed among the samples of a faster clock.
 *
 * In-process, only the ticks find a thread in the kernel, or before it has a perf clock. How much
 * time the perf clock has missed is known closely, but a tick finds that time only by chance. So
 * missed time is kept back from the other samples, and goes to the ticks:
 *
 * 1. A tick is worth its own length. If too little time is there yet, it keeps a claim to the rest.
 * 2. If much is left even so, recent ticks share it, up to a limit for each.
 *
 * A short thread may meet no tick at all, so short threads meet each other's claims when they end.
 */
#pragma once

#include "sample/observation.h"

struct claim {
    struct capture_sample sample;
    struct task_sighting task;
    uint64_t ns;
};

typedef VECTOR(struct claim) claim_list;

/* One for each thread. A zeroed one is empty. */
struct tick_claims {
    uint64_t missed_ns;      /* that is in no sample yet */
    claim_list cut;          /* samples that weigh less than they are worth */
    claim_list ticks;        /* the latest, and how much more each may get */
    claim_list after_misses; /* the latest samples that followed missed time, and how much */
};

/* A sample of the agent's. */
struct mixed_sample {
    uint64_t nominal_ns, reserved_ns; /* as for cpu_account_write */
    uint64_t missed_ns;               /* by the perf clock, since the sample before */
    bool is_tick;
};

void tick_claims_deinit(struct tick_claims *claims);

/*
 * Before a sample, which leaves `spare_ns` of the thread's clock. Returns how much of that has gone
 * to earlier samples. The sample must then leave `claims->missed_ns`.
 */
uint64_t tick_claims_meet(struct tick_claims *claims, struct thread *thread,
                          struct mixed_sample mixed, uint64_t spare_ns);

/* After it has been written. */
void tick_claims_note(struct tick_claims *claims, struct thread *thread, struct mixed_sample mixed,
                      const struct observation *written);

/*
 * A thread ends that has run for `ran_ns`. Meets claims from `*left_ns`, which is in none of its
 * samples, and from `*unsampled_ns`, which is the time of threads that had none. Returns how much
 * it has taken from `*left_ns` that belongs to no sample, and is to be shown as a gap.
 */
uint64_t tick_claims_finish(struct tick_claims *claims, struct thread *thread, uint64_t ran_ns,
                            uint64_t now_ns, uint64_t *left_ns, uint64_t *unsampled_ns);

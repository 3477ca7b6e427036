/*
 * The kernel takes a page away for a moment when it moves it, to compact memory or to bring it to
 * another NUMA node, and an interrupt cannot wait for it. That says nothing of where the program
 * is, so a CPU sample that it has spoilt is left to the thread's next tick.
 */
#pragma once

#include "abi/ring.h"
#include "sample/tracker.h"

/* What a CPU sample stands for. */
struct tick_share {
    uint64_t nominal_ns, ready_ns;
};

/*
 * False if the sample is to be discarded. Otherwise `share` is its own and that of the discarded
 * ones before it.
 */
bool retakes_accept(struct thread *thread, const struct ring_sample *record, enum loss_cause loss,
                    struct tick_share *share);

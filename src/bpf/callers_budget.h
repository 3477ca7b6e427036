/*
 * Decides which waits have their callers read, in a thread that waits too often to read them all.
 *
 * The odds hold for as long as a pool does. Were they set anew at each wait, they would follow the
 * program's loop, and the waits that are read would not stand for the others.
 */
#pragma once

#include "bpf/common.h"

enum {
    CALLERS_SHARE = 50, /* reading may take one part in this many of a thread's time */
    CALLERS_BURST_NS = 50000000,
    CALLERS_LIMIT_NS = 1000000000, /* of its credit, and of its debt at the milder odds */
    CALLERS_MILD_ODDS = 7,
    CALLERS_LONG_ODDS = 63,

    /* A few slow waits among many quick ones must all be read, so each earns a multiple of itself.
     */
    SLOW_WAIT_NS = 250000,
    SLOW_WAIT_EARNINGS = 16,
};

/* The time is as good as a random number here, and needs no call. `odds` is 2^n - 1. */
abi_inline bool wins_lottery(uint64_t now_ns, uint64_t odds)
{
    return (walk_mix(walk_mix(0, now_ns), 0) & odds) == 0;
}

abi_inline void callers_set_odds(struct followed_thread *thread, uint64_t now_ns)
{
    int64_t debt_ns = thread->callers_paid_until_ns - (int64_t)now_ns;
    thread->callers_odds = debt_ns < CALLERS_BURST_NS   ? 0
                           : debt_ns < CALLERS_LIMIT_NS ? CALLERS_MILD_ODDS
                                                        : CALLERS_LONG_ODDS;
}

abi_inline void callers_pay(struct followed_thread *thread, uint64_t now_ns, uint64_t cost_ns)
{
    int64_t earliest_ns = (int64_t)now_ns - CALLERS_LIMIT_NS;
    if (thread->callers_paid_until_ns < earliest_ns)
        thread->callers_paid_until_ns = earliest_ns;
    thread->callers_paid_until_ns += (int64_t)(cost_ns * CALLERS_SHARE);
}

abi_inline void callers_earn(struct followed_thread *thread, uint64_t wait_ns)
{
    if (wait_ns >= SLOW_WAIT_NS)
        thread->callers_paid_until_ns -= (int64_t)(wait_ns * SLOW_WAIT_EARNINGS);
}

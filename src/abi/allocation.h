/*
 * What the sampling agent tells pyweft of allocations (see abi/sample_channel.h).
 *
 * A block may be freed by any thread, so each process has one log, which gives the order of events.
 * It is the buffer of an entry whose thread id is 0. Stacks are too large to be taken under the
 * log's lock, so they go through the threads' own buffers, and a serial number joins the two.
 */
#pragma once

#include "abi/types.h"

enum {
    /* Blocks of this size or more are all taken, unless they come too fast. */
    LARGE_BLOCK_SIZE = 256 << 10,
    DEFAULT_ALLOCATION_INTERVAL = 256 << 10,
};

struct allocation_settings {
    uint32_t is_on;
    uint32_t is_fixed; /* the interval does not adapt, and threads wait for room instead */
    uint64_t interval; /* the mean bytes between samples; 0 takes every block */
};

struct block_record {
    uint64_t time_ns, address; /* a free has only these */
    uint64_t size;
    uint64_t serial;   /* of its stack, or 0 if that was lost */
    uint64_t interval; /* of the countdown that it ended, or 0 if its size played no part */
    uint64_t one_in;   /* of the blocks that came so far, this is one in so many */
};

/*
 * Holds sampling to a rate. Each sample is charged the time that it would take at that rate. Once
 * the debt exceeds an allowance for bursts, each further quarter of a second halves the chance of
 * a sample. That chance depends on the past alone, so the weights stay unbiased.
 */
struct pace {
    uint64_t paid_ns; /* when the debt will have been paid */
};

/* By how much to lower the chance of a sample now: a power of two. */
abi_inline uint64_t pace_factor(const struct pace *pace, uint64_t now_ns, uint64_t burst_ns)
{
    const uint64_t doubling_ns = 250000000, doubling_limit = 20;
    uint64_t paid_ns = __atomic_load_n(&pace->paid_ns, __ATOMIC_RELAXED);
    uint64_t doublings =
        paid_ns > now_ns + burst_ns ? (paid_ns - now_ns - burst_ns) / doubling_ns : 0;
    return UINT64_C(1) << (doublings < doubling_limit ? doublings : doubling_limit);
}

/* A charge that is lost in a race between threads only lets one more sample through. */
abi_inline void pace_charge(struct pace *pace, uint64_t now_ns, uint64_t cost_ns)
{
    uint64_t paid_ns = __atomic_load_n(&pace->paid_ns, __ATOMIC_RELAXED);
    __atomic_store_n(&pace->paid_ns, (paid_ns > now_ns ? paid_ns : now_ns) + cost_ns,
                     __ATOMIC_RELAXED);
}

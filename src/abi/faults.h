/* What the back ends that sample page faults agree on. */
#pragma once

enum {
    FAULT_PERIOD = 64, /* one in this many is sampled */
    /* With fewer, the perf event's next sample will come, and at a better place than a tick. */
    FAULT_LEAST_AT_TICK = 2 * FAULT_PERIOD,
};

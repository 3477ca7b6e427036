/* What the counters of capture/memory.h say: the size of each process, and of its cgroup. */
#pragma once

#include "analysis/view.h"

struct size_reading {
    uint64_t time_ns;
    uint64_t anonymous, file, shared;
};

static inline uint64_t reading_total(const struct size_reading *reading)
{
    return reading->anonymous + reading->file + reading->shared;
}

struct process_footprint {
    process_id process;
    VECTOR(struct size_reading) readings; /* in time order; at least one */
    struct size_reading highest;          /* of those */
    uint64_t peak, peak_ns;               /* which may have been between two of them */
    uint64_t growth;                      /* in bytes a second, if it keeps growing; or 0 */
};

/* Of the view's processes and time range. */
struct footprint {
    VECTOR(struct process_footprint) processes; /* the highest peak first */
    /* Of the cgroup that came nearest to its limit, or else of the largest. */
    uint64_t cgroup_use, cgroup_limit;
    bool has_kills; /* the kernel killed a process in one of them for want of memory */
};

void footprint_init(struct footprint *footprint, const struct view *view);

/* Accepts a zeroed one. */
void footprint_deinit(struct footprint *footprint);

/* The anonymous and shared pages of all its processes, by the readings that stood at that time. */
uint64_t footprint_level(const struct footprint *footprint, uint64_t time_ns);

/* The process that grows fastest, or NULL. */
const struct process_footprint *footprint_fastest(const struct footprint *footprint);

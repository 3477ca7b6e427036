/*
 * Who waited for the GIL, and behind whom. A wait is shared among the samples that held the same
 * GIL at the same time. On a free-threaded build the waits are those for a stopped
 * world, and to hold the GIL is to be attached.
 */
#pragma once

#include "analysis/topics/rows.h"

struct gil_thread {
    thread_id id;
    uint64_t wait_ns, held_ns, life_ns;
};

struct gil_analysis {
    uint64_t samples; /* in the view, of any state */
    uint64_t wait_ns, held_ns;
    bool stops_world;                            /* there is no GIL */
    uint64_t pauses, pause_ns, longest_pause_ns; /* of the world */

    VECTOR(struct gil_thread) threads; /* that waited or held; the longest wait first */
    struct rows lines;                 /* by the place that waited */
    struct rows line_threads;          /* grouped by that place, then by thread */
    struct rows blames;                /* grouped by that place, then by the holder's function */
    struct rows holders;               /* by the holder's function */
};

/* --pid, --tid and --time-range choose among the waits. Holders are found in any thread. */
void gil_analysis_init(struct gil_analysis *gil, const struct view *view);

/* Accepts a zeroed one. */
void gil_analysis_deinit(struct gil_analysis *gil);

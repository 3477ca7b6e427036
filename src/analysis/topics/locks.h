/*
 * Who waited for a lock, and behind whom. The waits give the time. It is divided as the sightings
 * of holders are that the recorder made during those waits, including those that found none.
 */
#pragma once

#include "analysis/topics/rows.h"

/*
 * In a row of holders, `stack` is the holder's, `names[0]` its name, and `sums` its pid and tid.
 * Each of those is 0 if it is unknown, or not the same throughout.
 */
struct lock_analysis {
    uint64_t samples; /* in the view, of any state */
    uint64_t wait_ns;
    uint64_t other_ns; /* in futexes and semaphores that are not known to be locks */

    /* By waiting_line and then the lock's name, which is also `names[0]`. `sums[0]` numbers them.
     */
    struct rows lines;
    struct rows line_threads; /* grouped by that number, then by thread */
    struct rows blames;       /* holders, grouped by that number */
    struct rows lock_holders; /* the same, grouped by the lock's name */
    struct rows holders;      /* of all locks */
};

/* The view chooses among the waits. Holders may be in any thread or process. */
void lock_analysis_init(struct lock_analysis *locks, const struct view *view);

/* Accepts a zeroed one. */
void lock_analysis_deinit(struct lock_analysis *locks);

/* What blocked threads and suspended tasks waited on, and at which of the user's lines. */
#pragma once

#include "analysis/topics/rows.h"

/*
 * In each table but `lines`, `names` holds what was waited on and else its system call, and
 * `sums[0]` its enum wait_kind. A subject is the id of its name, if it has one,
 * and a line is a site.
 */
struct wait_analysis {
    uint64_t samples; /* in the view, of any state */
    uint64_t wait_ns, idle_ns;
    uint64_t suspended_ns; /* the part of `wait_ns` that is of tasks and greenlets */

    struct rows subjects;      /* the waits that are not idle, by subject */
    struct rows subject_lines; /* grouped by subject, then by line */
    struct rows lines;
    struct rows line_subjects; /* grouped by line, then by subject */
    struct rows idle;          /* by subject */

    /* By line: suspended time with no name. It often only repeats the wait of a task or a thread.
     */
    struct rows awaits;
    uint64_t await_ns;
};

void wait_analysis_init(struct wait_analysis *waits, struct view *view);

/* Accepts a zeroed one. */
void wait_analysis_deinit(struct wait_analysis *waits);

/* Whether a thread sleeps on something other than a CPU, a GIL or a stopped world. */
static inline bool sample_is_wait(const struct capture_sample *sample)
{
    return sample->state == STATE_BLOCKED &&
           !(sample->flags & (SAMPLE_READY | SAMPLE_WORLD_STOPPED));
}

/* The innermost own line of a stack, or else its innermost Python line, or else 0. */
site_id waiting_line(const struct view *view, stack_id stack);

/* The innermost Python line, or 0. */
site_id python_line(const struct view *view, stack_id stack);

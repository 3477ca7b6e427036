/*
 * All that the page knows of time: for each thread, stretches with one stack and one state. Their
 * sums are exact. To bound the page, the smallest stacks give way to their callers, and a long
 * recording's stretches are merged by stack within short intervals.
 *
 * The time of suspended tasks comes last, as that of thread 0. Its segments have no duration and no
 * order, and their status has a process in place of a wait.
 *
 * A measure other than time has no timeline. Its amounts are laid end to end from the start of the
 * recording, so that the page adds them up in the same way.
 */
#pragma once

#include "analysis/time/timeline.h"
#include "export/page/fusing.h"

/* Added to the site that is a traced call's key in the stacks, if Python runs inside it. */
#define KEY_ABOVE_PYTHON (UINT32_C(1) << 31)

enum {
    /* The bits of a segment's status. The lowest two are its thread_state, or else: */
    STATUS_READY = 3,
    STATUS_MODE_SHIFT = 3, /* after STATUS_FUSED, a bit for each view_mode that leaves it out */
    STATUS_WAIT_SHIFT = STATUS_MODE_SHIFT + MODE_COUNT, /* an id of `waits` */
};

struct wait_names {
    string_id syscall, subject;
};

struct thread_segments {
    thread_id thread;
    size_t end; /* of its segments, which follow those of the thread before */
};

/* A function's longest finished call. */
struct longest_call {
    uint64_t start_ns, end_ns;
    uint64_t ns;      /* without the tracer's cost */
    thread_id thread; /* 0 if there is no such call */
};

struct segments {
    struct call_tree stacks;  /* with the keys of the timeline's */
    struct segment_list list; /* whose nodes are of those stacks */
    VECTOR(struct thread_segments) threads;
    struct intern_table waits; /* of wait_names */
    uint64_t *site_ns;         /* by site: the time in or below it */

    struct longest_call *longest; /* by function, in a trace; or NULL */
    site_id collection;           /* stands for the garbage collections in a trace; or 0 */
    struct value_totals values;   /* a timeline of samples fills in only the verdicts */

    /* What is left out. */
    uint64_t resolution_ns; /* 0 if no segments were merged */
    uint64_t dropped_stacks, largest_dropped;
};

void segments_init(struct segments *segments, struct timeline *timeline);
void segments_deinit(struct segments *segments);

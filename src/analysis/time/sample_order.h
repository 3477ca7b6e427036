/*
 * A view's samples a thread at a time, in time order and whatever their state, in bounded memory.
 * Threads are loaded in batches, so take them in the order of their ids.
 */
#pragma once

#include "analysis/view.h"

struct sample_order {
    struct view *view;
    uint64_t verdicts[VERDICT_COUNT]; /* of the whole capture */
    uint64_t *counts;                 /* by thread: in the time range */

    /* Whole threads, sorted; or a window that slides over one that is too large for that. */
    VECTOR(struct capture_sample) batch;
    thread_id first, end;
    bool sliding, more;
    struct capture_events events;

    thread_id thread;
    size_t next;
};

void sample_order_init(struct sample_order *order, struct view *view);

/* Accepts a zeroed one. */
void sample_order_deinit(struct sample_order *order);

/* Starts a pass over a thread, or starts it again. */
void sample_order_start(struct sample_order *order, thread_id thread);

/* NULL after the thread's last. */
const struct capture_sample *sample_order_next(struct sample_order *order);

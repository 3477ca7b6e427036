#include "analysis/time/sample_order.h"

#include "abi/search.h"
#include "base/cleanup.h"

enum {
    /* Half of it is far more than a recorder ever writes out of order. */
    BATCH_SIZE = 1 << 19
};

void sample_order_init(struct sample_order *order, struct view *view)
{
    *order = (struct sample_order){.view = view};
    order->counts = xcalloc(view->capture->threads.size, sizeof *order->counts);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        enum verdict verdict = view_judge(view, &sample);
        order->verdicts[verdict]++;
        order->counts[sample.thread] += is_shown_in_some_mode(verdict);
    }
}

void sample_order_deinit(struct sample_order *order)
{
    free(order->counts);
    order->counts = NULL;
    vector_deinit(&order->batch);
    capture_events_deinit(&order->events);
}

DEFINE_ORDER(compare_samples, struct capture_sample,
             COMPARE(a->thread, b->thread) ?: COMPARE(a->time_ns, b->time_ns))

static void fill(struct sample_order *order)
{
    struct capture_sample sample;
    bool sorted = true;
    while (order->batch.size < BATCH_SIZE &&
           (order->more = capture_next_sample(&order->events, &sample))) {
        if (sample.thread < order->first || sample.thread >= order->end ||
            !is_shown_in_some_mode(view_judge(order->view, &sample)))
            continue;
        sorted &= !order->batch.size || compare_samples(vector_last(&order->batch), &sample) <= 0;
        vector_push(&order->batch, sample);
    }
    if (!sorted)
        vector_sort(&order->batch, compare_samples);
}

static void load(struct sample_order *order, thread_id thread)
{
    const struct capture *capture = order->view->capture;
    uint64_t count = order->counts[thread];
    order->first = thread;
    order->end = thread + 1;
    order->sliding = count > BATCH_SIZE;
    while (order->end < capture->threads.size && (count += order->counts[order->end]) <= BATCH_SIZE)
        order->end++;
    capture_events_deinit(&order->events);
    order->events = (struct capture_events){.capture = capture};
    order->batch.size = 0;
    fill(order);
}

void sample_order_start(struct sample_order *order, thread_id thread)
{
    if (order->sliding || thread < order->first || thread >= order->end)
        load(order, thread);
    order->thread = thread;
    order->next = partition_point(i, order->batch.size, order->batch.data[i].thread < thread);
}

const struct capture_sample *sample_order_next(struct sample_order *order)
{
    if (order->sliding && order->more && order->next == BATCH_SIZE / 2) {
        order->batch.size -= order->next;
        memmove(order->batch.data, order->batch.data + order->next,
                order->batch.size * sizeof *order->batch.data);
        order->next = 0;
        fill(order);
    }
    if (order->next == order->batch.size || order->batch.data[order->next].thread != order->thread)
        return NULL;
    progress_count(&order->view->progress, "samples", 0);
    return &order->batch.data[order->next++];
}

#include "analysis/span_times.h"

#include "abi/search.h"
#include "base/cleanup.h"

DEFINE_ORDER(compare_stretches, struct span_stretch,
             COMPARE(a->thread, b->thread) ?: COMPARE(a->from_ns, b->from_ns))

/* Stretches can nest, as the start of a wait is an estimate, and it is written when it ends. */
static void find_last_to_end(span_times *times)
{
    for (size_t i = 0, last = 0; i < times->size; i++) {
        struct span_stretch *each = &times->data[i];
        if (each->thread != times->data[last].thread || each->to_ns >= times->data[last].to_ns)
            last = i;
        each->last_to_end = last;
    }
}

void span_times_find(span_times *times, const struct capture *capture, const bool *is_inside)
{
    auto_free size_t *latest = xcalloc(capture->threads.size, sizeof *latest); /* index plus 1 */
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        if (sample.flags & SAMPLE_ESTIMATED) /* its place in time is not exact */
            continue;
        uint64_t to_ns = sample.time_ns + (sample.state == STATE_CPU ? 0 : sample.weight_ns);
        struct span_stretch *last =
            latest[sample.thread] ? &times->data[latest[sample.thread] - 1] : NULL;
        if (last && last->is_inside == is_inside[sample.labels] &&
            sample.time_ns >= last->from_ns) {
            last->to_ns = MAX(last->to_ns, to_ns);
            continue;
        }
        vector_push(times, (struct span_stretch){sample.time_ns, to_ns, sample.thread,
                                                 .is_inside = is_inside[sample.labels]});
        latest[sample.thread] = times->size;
    }
    vector_sort(times, compare_stretches);
    find_last_to_end(times);
}

bool span_times_have(const span_times *times, const struct capture_event *event)
{
    uint64_t time_ns = event->time_ns + event->duration_ns / 2;
    struct span_stretch middle = {time_ns, .thread = event->thread};
    size_t next = partition_point(i, times->size, compare_stretches(&times->data[i], &middle) <= 0);
    const struct span_stretch *before = next ? &times->data[next - 1] : NULL;
    const struct span_stretch *after = next < times->size ? &times->data[next] : NULL;
    before = before && before->thread == event->thread ? before : NULL;
    if (before && before->to_ns < time_ns)
        before = &times->data[before->last_to_end];
    after = after && after->thread == event->thread ? after : NULL;
    if (before && (!after || time_ns - MIN(before->to_ns, time_ns) <= after->from_ns - time_ns))
        return before->is_inside;
    return after && after->is_inside;
}

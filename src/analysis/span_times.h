/* When each thread was in the chosen spans. An event has no labels, so it goes by those times. */
#pragma once

#include "base/vector.h"
#include "capture/read/reader.h"

/* A thread's samples that follow each other, and are all inside or all outside. */
struct span_stretch {
    uint64_t from_ns, to_ns;
    thread_id thread;
    bool is_inside;
    size_t last_to_end; /* the index of that one, among this and the thread's earlier stretches */
};

typedef VECTOR(struct span_stretch) span_times; /* by thread and time */

/* `is_inside` is by label set. */
void span_times_find(span_times *times, const struct capture *capture, const bool *is_inside);

/* Whether the sample of its thread that is nearest to the middle of the event is inside. */
bool span_times_have(const span_times *times, const struct capture_event *event);

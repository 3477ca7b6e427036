/* The events that a page carries. */
#pragma once

#include "analysis/time/timeline.h"
#include "base/text/json.h"

/* Each has a limit of its own, so that a flood of pyweft's events cannot crowd out the user's. */
enum event_class {
    CLASS_MARKS,
    CLASS_SPANS,
    CLASS_OTHERS,
    CLASS_COUNT,
};

struct page_events {
    const struct timeline *timeline;
    struct event_quota {
        uint64_t least_ns;
        size_t ties; /* how many more of exactly that length fit */
        size_t left_out;
    } quotas[CLASS_COUNT];
};

void page_events_init(struct page_events *events, const struct timeline *timeline);

/* Writes a thread's list "events". */
void page_events_put(struct page_events *events, struct json *json, thread_id thread);

/* Writes a sentence for each class that lost some. */
void page_events_put_omissions(const struct page_events *events, struct json *json);

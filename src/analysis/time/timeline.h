/*
 * A view laid out in time, a thread at a time, the same for samples as for traced calls. After
 * timeline_start, read one of spans, slices or markers; start again to read another.
 *
 * Most viewers add lengths up, so samples are laid end to end, each as long as its weight. But a
 * sample that catches a brief burst between two waits weighs more than the burst lasted, and would
 * push all later ones aside. So a wait ends at most one period late, a running sample delays the
 * next by at most three, and what does not fit is cut off.
 *
 * With `keeps_times`, a wait lies exactly where it happened, and a running sample within two
 * periods of its instant, cut short where a wait begins.
 */
#pragma once

#include "analysis/time/sample_order.h"
#include "analysis/values.h"

/* A stretch of time with one stack. */
struct span {
    uint64_t start_ns, end_ns;
    uint64_t duration_ns;         /* that it counts for in totals: a sample's weight */
    node_id node;                 /* of the view's stacks; never 0 */
    bool in_mode;                 /* false for a sample that --mode leaves out */
    struct capture_sample sample; /* zeroed in a trace */
};

/* An event, or a wait. */
struct marker {
    struct str name;
    bool is_wait;
    struct capture_event event; /* clipped to the time range; a wait's has only its times */
    string_id syscall;
};

struct open_slice {
    uint64_t start_ns, cut_ns;
};

struct timeline {
    struct view view;
    struct event_list events;
    struct sample_order samples;
    bool any_call;
    bool keeps_times;    /* set it if the reader has each span's weight apart from its length */
    site_id deeper_site; /* stands for the last level of slices and all below it; or 0 */

    /* Of the pass. */
    thread_id thread;
    struct value_pass calls;
    struct span before;
    struct capture_sample upcoming;
    bool has_upcoming;
    node_id node; /* that is open */
    struct span ahead;
    bool has_ahead;
    VECTOR(node_id) entering; /* innermost first */
    node_id shared;           /* what stays open when slices move on to the span ahead */
    uint64_t slices_end_ns;
    uint64_t cut_ns; /* the weight that the spans so far have had no room for */
    VECTOR(struct open_slice) open;
    uint32_t depth; /* of the open slices, with those that are too deep */
    size_t next_event;
};

/* `capture` and `options` must outlive the timeline. */
void timeline_init(struct timeline *timeline, const struct capture *capture,
                   const struct view_options *options);
void timeline_deinit(struct timeline *timeline);

/* Perfetto drops a slice below 512 others, and then takes its end for that of its caller. */
void timeline_limit_depth(struct timeline *timeline);

/* The next thread after `id`, which starts at 0, that may have something to show; or 0. */
thread_id timeline_next_thread(struct timeline *timeline, thread_id id);

void timeline_start(struct timeline *timeline, thread_id thread);

/* Each is false at the thread's end. */

/* In time order. Those that --mode leaves out come only from timeline_next_any_span. */
bool timeline_next_span(struct timeline *timeline, struct span *span);
bool timeline_next_any_span(struct timeline *timeline, struct span *span);

/*
 * Entries, exits and losses, clipped to the time range. In samples, a frame is open for as long as
 * consecutive ones have it, and only `kind`, `time_ns` and `site` are set. An exit's `number` is
 * then the weight of those samples if that is not the slice's length, and otherwise 0.
 */
bool timeline_next_slice(struct timeline *timeline, struct call_item *item);

/* The waits among samples, whatever the mode, and then the events; each in time order. */
bool timeline_next_marker(struct timeline *timeline, struct marker *marker);

/* After the passes: as explain_empty. */
const char *explain_empty_timeline(const struct timeline *timeline);

/* The spans of a capture that --span and --slowest choose, and the labels that lie inside them. */
#pragma once

#include "analysis/view_options.h"
#include "capture/read/reader.h"

struct span {
    string_id name;
    uint64_t id, duration_ns;
};

/* Start with the first two members, add every event, and finish. */
struct spans {
    const struct capture *capture;
    const struct view_options *options;
    VECTOR(struct span) list; /* those that ended in the recording: by name, the slowest first */
    struct map ids;           /* of those, with --slowest */
};

static inline bool options_choose_spans(const struct view_options *options)
{
    return options->span || options->slowest > 0;
}

/* Passes over other kinds of event. */
void spans_add(struct spans *spans, const struct capture_event *event);
void spans_finish(struct spans *spans);
void spans_deinit(struct spans *spans);

/* Whether a label names a chosen span that encloses its sample. If so, gives that span's name. */
bool spans_enclose(const struct spans *spans, struct capture_label label, struct str *name);

/* Of a label that spans_enclose accepts. */
uint64_t span_id_of(const struct capture *capture, struct capture_label label);

/* By label set, whether it is inside a chosen span. The caller frees it. */
bool *spans_choose_label_sets(const struct spans *spans);

/* Fails, with the cure, if the options choose spans, and nothing in the capture is inside one. */
struct error *spans_check(const struct capture *capture, const struct view_options *options)
    must_check;

/* Whether exports leave the label out. */
bool label_is_internal(const struct capture *capture, struct capture_label label);

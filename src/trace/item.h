/* One thing that happened on a traced thread, on its way to the capture or the flight recorder. */
#pragma once

#include "base/str.h"
#include "capture/write/track.h"

enum trace_item_kind {
    TRACED_ENTRY,     /* number: the frame */
    TRACED_INHERITED, /* likewise */
    TRACED_EXIT,      /* number: the enum call_ending */
    TRACED_LOSS,      /* number: how many entries and exits */
    TRACED_BLOCKED,   /* number: for how many nanoseconds */
    TRACED_PREEMPTED, /* likewise */
    TRACED_LINE,      /* number: the line */
    TRACED_EVENT,     /* its one value is the start of a struct capture_event */
};

struct trace_item {
    enum trace_item_kind kind;
    uint64_t time_ns, number;
    const struct str *values; /* the arguments or the result, as text; NULL if not recorded */
    size_t value_count;
};

/* After this, writing an item adds no definition to the capture. */
void trace_item_define_names(struct capture_writer *writer);

void trace_item_write(const struct trace_item *item, struct capture_writer *writer,
                      thread_id thread);

/* The calls and events of all of a view's threads, with their lines, in one time order. */
#pragma once

#include "analysis/time/calls.h"

struct merged_thread {
    thread_id id;
    bool started; /* until then it takes no memory, and its item has only a time */
    struct call_item item;
    struct call_pass pass;
};

struct call_merge {
    struct view *view;
    const struct event_list *events;
    VECTOR(struct merged_thread *) heap; /* the earliest item first */
    bool with_lines;                     /* true to start with */
    bool taken;                          /* the first one's item has been given out */
};

/* `events` may be NULL. */
void call_merge_init(struct call_merge *merge, struct view *view, const struct event_list *events);
void call_merge_deinit(struct call_merge *merge);

/* The thread that has the next item, or NULL at the end. Valid until the next call. */
const struct merged_thread *call_merge_next(struct call_merge *merge);

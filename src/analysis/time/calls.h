/*
 * One thread's traced calls as a view shows them: after the frames level, --show and --hide, the
 * filters and the time range. Items are nested and in time order. A call that reaches into the
 * range keeps its whole times; view_clamp cuts them.
 */
#pragma once

#include "analysis/time/event_list.h"
#include "analysis/view.h"
#include "capture/read/call_reader.h"

enum call_item_kind {
    ITEM_ENTRY,
    ITEM_EXIT,
    ITEM_LOST,
    ITEM_EVENT,
    ITEM_LINE, /* has the site of its call */
    ITEM_KIND_COUNT,
};

/* What it points to is valid until the next item. */
struct call_item {
    enum call_item_kind kind;
    uint32_t depth; /* how many shown calls enclose it */
    uint64_t time_ns;

    /* Of an entry and of its exit. */
    uint64_t start_ns;
    site_id site;
    frame_id frame;
    bool inherited;
    bool above_python;    /* Python runs inside it; only if the view tells that */
    struct str arguments; /* for call_values_next; NULL if none were recorded */

    enum call_ending ending;
    struct str result; /* NULL if none was recorded */

    uint64_t number; /* how many records were lost, an index of the event list, or a line */
};

struct open_call {
    uint64_t start_ns;
    frame_id frame;
    call_scope scope;
    size_t values_start, values_size; /* of its arguments, in the pass's `values` */
    uint8_t callee_place;
    bool inherited, above_python, has_arguments;
};

struct call_pass {
    struct view *view;
    struct call_reader reader;
    const struct event_list *events;
    size_t next_event, end_event;
    bool defers;
    bool with_lines; /* set it to have them; none show under -t or -C, which judge whole calls */

    VECTOR(struct open_call) open; /* the first stands for the thread */
    size_t announced;              /* how many of those have been given out, or passed over */
    uint32_t depth;
    struct buffer values;

    /* Read but not yet given out. */
    struct call_record ahead;
    struct call_item held;
    bool has_ahead, has_held;

    struct buffer above_python; /* a bit an entry, if the frames level needs to know */
    uint64_t entries;
};

/* `events`, which may be NULL, are merged in and filtered as calls of their trace name would be. */
void call_pass_init(struct call_pass *pass, struct view *view, thread_id thread,
                    const struct event_list *events);

/* Accepts a zeroed pass. */
void call_pass_deinit(struct call_pass *pass);

/* False at the end. */
bool call_pass_next(struct call_pass *pass, struct call_item *item);

/* Writes an exit's `args`, `result` and marks, where it has them, as members of an object. */
void json_call_outcome(struct json *json, const struct call_item *exit);

/* The traced thread after `id`, which starts at 0, that the view includes; or 0 after the last. */
thread_id view_next_traced(struct view *view, thread_id id);

/* Why no call is shown, and what to try. */
const char *explain_no_calls(const struct view *view);

/* Whether an argument or a result was recorded, which may be a secret. */
static inline bool call_has_values(const struct call_item *item)
{
    return item->arguments.size || item->result.data;
}

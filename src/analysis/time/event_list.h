/* A capture's events in memory, by thread and then by time, with an enclosing one first. */
#pragma once

#include "base/intern.h"
#include "base/text/json.h"
#include "capture/event_names.h"

struct listed_event {
    uint64_t time_ns, duration_ns;
    string_id name;
    thread_id thread;
    stack_id stack;
    uint32_t fields; /* an id of the list's `fields`, or 0 */
};

/* From then on, the thread's hooks for Python took this much of their process's call costs. */
struct cost_change {
    uint64_t time_ns;
    thread_id thread;
    uint16_t percent;
};

struct event_list {
    VECTOR(struct listed_event) events;
    size_t *starts;                          /* by thread, and one more: where its events start */
    struct intern_table fields;              /* arrays of capture_field */
    VECTOR(struct cost_change) cost_changes; /* in the same order; they are not among `events` */
};

void event_list_init(struct event_list *list, const struct capture *capture);

/* Accepts a zeroed list. */
void event_list_deinit(struct event_list *list);

void event_list_get(const struct event_list *list, size_t index, struct capture_event *event);

/* The name that uftrace's users know it by: "linux:schedule" for "schedule". */
struct str event_trace_name(const struct capture *capture, string_id name);

/* What a program has called its span or mark, to show in place of the name; or empty. */
struct str event_label(const struct capture *capture, const struct capture_event *event);

/* Appends "generation=2, collected=9". Not escaped. */
void event_put_fields(const struct capture *capture, const struct capture_event *event,
                      struct buffer *out);

/* Appends a field's value; a stack is its innermost Python frame, or else its innermost. */
void event_put_value(const struct capture *capture, const struct capture_field *field,
                     struct buffer *out);

/* Writes a field as a member of an object, with a stack as event_put_value gives it. */
void json_event_field(struct json *json, const struct capture *capture,
                      const struct capture_field *field);

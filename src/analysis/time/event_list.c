#include "analysis/time/event_list.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text/text.h"

DEFINE_ORDER(compare_events, struct listed_event, COMPARE(a->thread, b->thread) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(b->duration_ns, a->duration_ns))

DEFINE_ORDER(compare_changes, struct cost_change,
             COMPARE(a->thread, b->thread) ?: COMPARE(a->time_ns, b->time_ns))

void event_list_init(struct event_list *list, const struct capture *capture)
{
    *list = (struct event_list){.starts = xcalloc(capture->threads.size + 1, sizeof *list->starts)};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (event_is(capture, event.name, EVENT_LOCK_HOLDER)) /* a sample, and no happening */
            continue;
        if (event_is(capture, event.name, EVENT_CALL_COSTS)) {
            uint16_t percent = (uint16_t)event_value(capture, &event, FIELD_PERCENT, 100);
            vector_push(&list->cost_changes,
                        (struct cost_change){event.time_ns, event.thread, percent});
            continue;
        }
        struct str fields = {(char *)event.fields, event.field_count * sizeof *event.fields};
        vector_push(&list->events,
                    (struct listed_event){event.time_ns, event.duration_ns, event.name,
                                          event.thread, event.stack,
                                          fields.size ? intern(&list->fields, fields, NULL) : 0});
        list->starts[event.thread + 1]++;
    }
    vector_sort(&list->events, compare_events);
    vector_sort(&list->cost_changes, compare_changes);
    for (size_t id = 1; id <= capture->threads.size; id++)
        list->starts[id] += list->starts[id - 1];
}

void event_list_deinit(struct event_list *list)
{
    vector_deinit(&list->events);
    vector_deinit(&list->cost_changes);
    intern_deinit(&list->fields);
    free(list->starts);
    list->starts = NULL;
}

void event_list_get(const struct event_list *list, size_t index, struct capture_event *event)
{
    const struct listed_event *listed = &list->events.data[index];
    *event = (struct capture_event){
        .time_ns = listed->time_ns,
        .duration_ns = listed->duration_ns,
        .name = listed->name,
        .thread = listed->thread,
        .stack = listed->stack,
    };
    if (listed->fields) {
        struct str fields = intern_get(&list->fields, listed->fields);
        event->field_count = (uint32_t)(fields.size / sizeof *event->fields);
        memcpy(event->fields, fields.data, fields.size);
    }
}

struct str event_trace_name(const struct capture *capture, string_id name)
{
    return event_is(capture, name, EVENT_SCHEDULE) ? str_from("linux:schedule")
                                                   : capture_string(capture, name);
}

struct str event_label(const struct capture *capture, const struct capture_event *event)
{
    return capture_string(capture, (string_id)event_value(capture, event, FIELD_LABEL, 0));
}

static string_id stack_name(const struct capture *capture, stack_id stack)
{
    const struct capture_stack *stacks = capture->stacks.data;
    stack_id id = stack;
    while (id && capture->frames.data[stacks[id].frame].kind != FRAME_PYTHON)
        id = stacks[id].parent;
    return capture->frames.data[stacks[id ? id : stack].frame].name;
}

void event_put_value(const struct capture *capture, const struct capture_field *field,
                     struct buffer *out)
{
    uint32_t id = (uint32_t)field->value;
    if (field->type == FIELD_STRING || field->type == FIELD_STACK) {
        struct str text =
            capture_string(capture, field->type == FIELD_STACK ? stack_name(capture, id) : id);
        buffer_put(out, text.data, text.size);
    } else if (field->type == FIELD_BOOLEAN) {
        text_put(out, field->value ? "true" : "false");
    } else if (field->type == FIELD_THREAD) {
        text_put_decimal(out, capture->threads.data[id].tid);
    } else {
        buffer_printf(out, "%" PRId64, field->value);
    }
}

void event_put_fields(const struct capture *capture, const struct capture_event *event,
                      struct buffer *out)
{
    for (uint32_t i = 0; i < event->field_count; i++) {
        struct str name = capture_string(capture, event->fields[i].name);
        text_put(out, i ? ", " : "");
        buffer_put(out, name.data, name.size);
        text_put(out, "=");
        event_put_value(capture, &event->fields[i], out);
    }
}

void json_event_field(struct json *json, const struct capture *capture,
                      const struct capture_field *field)
{
    const char *key = capture_string(capture, field->name).data;
    cleanup(buffer_deinit) struct buffer value = {0};
    event_put_value(capture, field, &value);
    if (field->type == FIELD_STRING || field->type == FIELD_STACK)
        json_str(json, key, buffer_str(&value));
    else
        json_raw(json, key, buffer_str(&value));
}

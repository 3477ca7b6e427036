#include "export/page/events.h"

#include "analysis/describe.h"
#include "analysis/topics/tasks.h"
#include "base/cleanup.h"
#include "capture/event_names.h"

enum {
    MAX_EVENTS = 50000, /* of a class */
    MAX_TEXT = 200,
};

static enum event_class class_of(const struct capture *capture, string_id name)
{
    if (event_is(capture, name, EVENT_MARK))
        return CLASS_MARKS;
    return event_is(capture, name, EVENT_SPAN) ? CLASS_SPANS : CLASS_OTHERS;
}

DEFINE_ORDER(compare_longest_first, uint64_t, COMPARE(*b, *a))

static struct event_quota find_quota(const struct timeline *timeline, enum event_class kind)
{
    auto_vector VECTOR(uint64_t) durations = {0};
    vector_for_each(event, &timeline->events.events) {
        if (class_of(timeline->view.capture, event->name) == kind &&
            view_has_event(&timeline->view,
                           &(struct capture_event){.time_ns = event->time_ns,
                                                   .duration_ns = event->duration_ns,
                                                   .thread = event->thread}))
            vector_push(&durations, event->duration_ns);
    }
    if (durations.size <= MAX_EVENTS)
        return (struct event_quota){.ties = MAX_EVENTS};
    vector_sort(&durations, compare_longest_first);
    struct event_quota quota = {.least_ns = durations.data[MAX_EVENTS - 1]};
    for (size_t i = 0; i < MAX_EVENTS; i++)
        quota.ties += durations.data[i] == quota.least_ns;
    return quota;
}

void page_events_init(struct page_events *events, const struct timeline *timeline)
{
    *events = (struct page_events){.timeline = timeline};
    for (enum event_class kind = 0; kind < CLASS_COUNT; kind++)
        events->quotas[kind] = find_quota(timeline, kind);
}

static bool admit(struct event_quota *quota, uint64_t duration_ns)
{
    if (duration_ns == quota->least_ns && quota->ties) {
        quota->ties--;
        return true;
    }
    quota->left_out += duration_ns <= quota->least_ns;
    return duration_ns > quota->least_ns;
}

static void put_fields(struct json *json, const struct capture *capture,
                       const struct capture_event *event)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    json_begin_object(json, NULL);
    for (uint32_t i = 0; i < event->field_count; i++) {
        text.size = 0;
        event_put_value(capture, &event->fields[i], &text);
        text.size = MIN(text.size, MAX_TEXT);
        json_str(json, capture_string(capture, event->fields[i].name).data, buffer_str(&text));
    }
    json_end_object(json);
}

void page_events_put(struct page_events *events, struct json *json, thread_id thread)
{
    const struct view *view = &events->timeline->view;
    const struct event_list *list = &events->timeline->events;
    const struct capture *capture = view->capture;
    json_begin_array(json, "events");
    for (size_t i = list->starts[thread]; i < list->starts[thread + 1]; i++) {
        struct capture_event event;
        event_list_get(list, i, &event);
        if (!view_has_event(view, &event) ||
            !admit(&events->quotas[class_of(capture, event.name)], event.duration_ns))
            continue;
        bool is_stall = event_is(capture, event.name, EVENT_TASK_STEP) &&
                        task_step_stalls(capture, &event, DEFAULT_STALL_NS);
        json_begin_array(json, NULL);
        json_str(json, NULL, is_stall ? str_from("stall") : capture_string(capture, event.name));
        json_int(json, NULL, (int64_t)(event.time_ns - capture->session.start_ns));
        json_uint(json, NULL, event.duration_ns);
        put_fields(json, capture, &event);
        /* A trace's stacks may have been pruned, and its calls show the place anyway. */
        node_id place = view->shows_calls ? 0 : python_place(view, event.stack);
        json_uint(json, NULL, call_tree_node(&view->stacks, place)->key);
        json_end_array(json);
    }
    json_end_array(json);
}

void page_events_put_omissions(const struct page_events *events, struct json *json)
{
    static const char *const names[CLASS_COUNT] = {"last marks", "shortest spans",
                                                   "shortest events"};
    for (enum event_class kind = 0; kind < CLASS_COUNT; kind++) {
        size_t count = events->quotas[kind].left_out;
        auto_free char *text =
            xasprintf("Left out for size: the %s %s", format_count(count).text, names[kind]);
        if (count)
            json_string(json, NULL, text);
    }
}

#include "export/page/holders.h"

#include "analysis/topics/waits.h"
#include "base/cleanup.h"
#include "capture/event_names.h"

enum {
    MAX_SIGHTINGS = 50000
};

static bool next_sighting(const struct view *view, struct capture_events *events,
                          struct capture_event *event)
{
    while (capture_next_event(events, event)) {
        if (event_is(view->capture, event->name, EVENT_LOCK_HOLDER) &&
            view_has_event(view, event) && event_value(view->capture, event, FIELD_HOLDER_PID, 0))
            return true;
    }
    return false;
}

static size_t count_sightings(const struct view *view)
{
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    size_t count = 0;
    for (struct capture_event event; next_sighting(view, &events, &event);)
        count++;
    return count;
}

static void put_sighting(struct json *json, const struct view *view,
                         const struct capture_event *event)
{
    const struct capture *capture = view->capture;
    string_id name = (string_id)event_value(capture, event, FIELD_HOLDER, 0);
    stack_id stack = (stack_id)event_value(capture, event, FIELD_HOLDER_STACK, 0);
    json_begin_array(json, NULL);
    json_uint(json, NULL, event->thread);
    json_int(json, NULL, (int64_t)(event->time_ns - capture->session.start_ns));
    json_str(json, NULL, capture_string(capture, name));
    json_uint(json, NULL, (uint32_t)event_value(capture, event, FIELD_HOLDER_PID, 0));
    json_uint(json, NULL, (uint32_t)event_value(capture, event, FIELD_HOLDER_TID, 0));
    json_uint(json, NULL, waiting_line(view, stack));
    json_end_array(json);
}

void page_put_holders(struct json *json, const struct view *view)
{
    size_t count = view->measure.source == SOURCE_SAMPLES ? count_sightings(view) : 0;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = view->capture};
    struct capture_event event;
    json_begin_array(json, "holders");
    for (size_t i = 0; i < count && next_sighting(view, &events, &event); i++) {
        if (i % (count / MAX_SIGHTINGS + 1) == 0)
            put_sighting(json, view, &event);
    }
    json_end_array(json);
}

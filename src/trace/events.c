#include "trace/events.h"

#include "capture/event_names.h"

static const struct {
    enum event_name name;
    bool has_text;
    size_t number_count;
    enum field_name text, numbers[2];
} kinds[] = {
    [EVENT_OF_GC] = {EVENT_GC, false, 2, .numbers = {FIELD_GENERATION, FIELD_COLLECTED}},
    [EVENT_OF_IMPORT] = {EVENT_IMPORT, true, 1, FIELD_MODULE, {FIELD_FOUND}},
    [EVENT_OF_EXCEPTION] = {EVENT_EXCEPTION, true, .text = FIELD_EXCEPTION_TYPE},
    [EVENT_OF_AUDIT] = {EVENT_AUDIT, true, .text = FIELD_AUDIT_EVENT},
    [EVENT_OF_RING_FULL] = {.name = EVENT_RING_FULL},
    [EVENT_OF_SPEED] = {EVENT_CALL_COSTS, false, 1, .numbers = {FIELD_PERCENT}},
};

void trace_take_event(struct trace_session *session, struct traced_thread *thread,
                      struct trace_record record, struct str payload)
{
    struct trace_event head;
    if (record.function >= ARRAY_SIZE(kinds) || payload.size < sizeof head)
        return;
    memcpy(&head, payload.data, sizeof head);
    struct capture_writer *writer = session->writer;
    __auto_type kind = &kinds[record.function];
    struct capture_event event = event_make(writer, kind->name, thread->id,
                                            timebase_ns(&session->timebase, record.ticks), 0, 0);
    if (head.end_ticks > record.ticks)
        event.duration_ns = timebase_ns(&session->timebase, head.end_ticks) - event.time_ns;
    struct str text = {payload.data + sizeof head, payload.size - sizeof head};
    if (kind->has_text)
        event_add(writer, &event, kind->text, capture_add_string(writer, text));
    for (size_t i = 0; i < kind->number_count; i++)
        event_add(writer, &event, kind->numbers[i], head.numbers[i]);
    struct str bytes = {(const char *)&event, offsetof(struct capture_event, fields) +
                                                  event.field_count * sizeof *event.fields};
    trace_put_item(session, thread,
                   &(struct trace_item){TRACED_EVENT, event.time_ns, 0, &bytes, 1});
}

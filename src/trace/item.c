#include "trace/item.h"

#include "capture/event_names.h"

static struct capture_event schedule_event(const struct trace_item *item,
                                           struct capture_writer *writer, thread_id thread)
{
    struct capture_event event =
        event_make(writer, EVENT_SCHEDULE, thread, item->time_ns, item->number, 0);
    event_add(writer, &event, FIELD_PREEMPTED, item->kind == TRACED_PREEMPTED);
    return event;
}

void trace_item_define_names(struct capture_writer *writer)
{
    schedule_event(&(struct trace_item){0}, writer, 0);
}

void trace_item_write(const struct trace_item *item, struct capture_writer *writer,
                      thread_id thread)
{
    struct capture_track *track = capture_track(writer, thread);
    switch (item->kind) {
    case TRACED_ENTRY:
        if (item->values)
            capture_enter_with(track, item->time_ns, (frame_id)item->number, item->values,
                               item->value_count);
        else
            capture_enter(track, item->time_ns, (frame_id)item->number);
        break;
    case TRACED_INHERITED:
        capture_enter_inherited(track, item->time_ns, (frame_id)item->number);
        break;
    case TRACED_EXIT:
        if (item->value_count)
            capture_exit_with(track, item->time_ns, item->values[0]);
        else
            capture_exit_as(track, item->time_ns, (enum call_ending)item->number);
        break;
    case TRACED_LOSS:
        capture_mark_lost(track, item->time_ns, item->number);
        break;
    case TRACED_LINE:
        capture_mark_line(track, item->time_ns, (uint32_t)item->number);
        break;
    case TRACED_EVENT: {
        struct capture_event event = {0};
        memcpy(&event, item->values[0].data, item->values[0].size);
        capture_add_event(writer, &event);
        break;
    }
    case TRACED_BLOCKED:
    case TRACED_PREEMPTED: {
        struct capture_event event = schedule_event(item, writer, thread);
        capture_add_event(writer, &event);
        break;
    }
    }
}

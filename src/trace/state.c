#include "trace/state.h"

#include "base/cleanup.h"
#include "base/log.h"
#include "trace/flight.h"

enum {
    WARNING_LIMIT = 100
};

void trace_warn(struct trace_session *session, const char *format, ...)
{
    auto_free char *text = format_arguments(format);
    if (session->warnings == WARNING_LIMIT || !capture_add_note(session->writer, text))
        return;
    log_warning("%s", text);
    if (++session->warnings == WARNING_LIMIT)
        log_warning("further warnings are left out");
}

static void write_item(struct trace_session *session, struct traced_thread *thread,
                       const struct trace_item *item)
{
    session->calls += item->kind == TRACED_ENTRY;
    if (session->flight)
        flight_add(session->flight, thread->id, item);
    else
        trace_item_write(item, session->writer, thread->id);
}

void trace_put_item(struct trace_session *session, struct traced_thread *thread,
                    const struct trace_item *item)
{
    if (item->kind == TRACED_ENTRY || item->kind == TRACED_INHERITED)
        vector_push(&thread->open, (frame_id)item->number);
    else if (item->kind == TRACED_EXIT && thread->open.size)
        thread->open.size--;
    if (!session->is_paused)
        write_item(session, thread, item);
}

void trace_put_open_calls(struct trace_session *session, struct traced_thread *thread,
                          bool is_paused, uint64_t time_ns)
{
    vector_for_each(frame, &thread->open) {
        struct trace_item item = {is_paused ? TRACED_EXIT : TRACED_INHERITED, time_ns,
                                  is_paused ? CALL_UNFINISHED : *frame, NULL, 0};
        write_item(session, thread, &item);
    }
}

void trace_put_losses(struct trace_session *session, struct traced_thread *thread, uint64_t time_ns)
{
    const struct trace_slot *slot = trace_slot_of(session, thread);
    uint64_t lost = __atomic_load_n(&slot->lost, __ATOMIC_RELAXED) - thread->lost;
    thread->lost += lost;
    if (!lost)
        return;
    capture_add_loss(session->writer, LOSS_CALLS, lost);
    trace_put_item(session, thread,
                   &(struct trace_item){.kind = TRACED_LOSS, .time_ns = time_ns, .number = lost});
}

#include "trace/drain.h"

#include "abi/trace/trace_attach.h"
#include "base/cleanup.h"
#include "capture/format.h"
#include "trace/coroutines.h"
#include "trace/events.h"
#include "trace/functions.h"
#include "trace/interpreter.h"
#include "trace/native/requests.h"
#include "trace/native/running.h"
#include "trace/threads.h"
#include "trace/values.h"

enum {
    BATCH_SIZE = 256 << 10, /* bytes read from one ring in a pass */
    /* Far more passes than it takes to empty every other ring. */
    STALL_LIMIT = 1000,
    /* After this many waits for a definition have timed out, a ring no longer waits. */
    TIMED_OUT_WAIT_LIMIT = 16,
};

static void answer(struct trace_session *session, struct traced_thread *thread,
                   struct trace_record record, struct str question)
{
    cleanup(buffer_deinit) struct buffer reply = {0};
    __atomic_store_n(&session->channel.is_answering, true, __ATOMIC_RELAXED);
    if (record.function == ASK_FUNCTION) {
        struct trace_function function =
            trace_define_function(session, thread->process->pid, 0, question);
        buffer_put(&reply, &function, sizeof function);
    } else if (record.function == ASK_INTERPRETER) {
        trace_answer_interpreter(session, thread, question, &reply);
    } else if (record.function == ASK_SYMBOLS) {
        trace_answer_symbols(session, thread, question, &reply);
    } else if ((record.function == ASK_PAUSE || record.function == ASK_RESUME) &&
               session->stopped && trace_is_genuine(session, thread)) {
        running_answer(session, thread, record.function, &reply);
    } else if (record.function >= ASK_NATIVE) {
        native_tracer_answer(session->native, thread, record.function, question, &reply);
    }
    trace_channel_reply(&session->channel, thread->slot, (uint32_t)record.ticks, reply.data,
                        reply.size);
    __atomic_store_n(&session->channel.is_answering, false, __ATOMIC_RELAXED);
}

static void take_call(struct trace_session *session, struct traced_thread *thread,
                      struct trace_record record, struct trace_item *item, struct str payload)
{
    if (payload.size || record.flags & RECORD_HAS_VALUES) {
        trace_format_values(session, thread, payload);
        item->values = session->values.data;
        item->value_count = session->values.size;
    }
    trace_put_item(session, thread, item);
}

/* A thread's first name may arrive after the one that another thread has since given it. */
static void take_thread_name(const struct trace_session *session, struct traced_thread *thread,
                             pid_t renamed_tid, struct str name)
{
    struct thread *named = thread->record;
    if (renamed_tid)
        renamed_tid = trace_outer_tid(session, thread->process->pid, renamed_tid);
    if (renamed_tid && renamed_tid != thread->tid)
        named = thread_meet(named->process, renamed_tid,
                            (struct sighting){OBSERVER_MARKS, SIGHTING_ONGOING, thread->alive_ns});
    if (named->tid != named->process->pid && (renamed_tid || !named->has_python_name))
        thread_set_python_name(named, name);
}

static void take_call_costs(struct trace_session *session, struct traced_process *process,
                            struct str payload)
{
    struct trace_costs costs;
    if (payload.size != sizeof costs)
        return;
    memcpy(&costs, payload.data, sizeof costs);
    for (size_t i = 0; i < DEFINE_KIND_COUNT; i++) {
        process->costs.calls[i == DEFINE_PYTHON ? CALLEE_PYTHON : CALLEE_C_CALLABLE] =
            (struct capture_call_cost){
                (uint32_t)timebase_duration_ns(&session->timebase, costs.calls[i].inside),
                (uint32_t)timebase_duration_ns(&session->timebase, costs.calls[i].outside),
            };
    }
    process->costs.line_ns = (uint32_t)timebase_duration_ns(&session->timebase, costs.line);
    trace_describe_process(process);
}

static frame_id unknown_frame(struct trace_session *session)
{
    string_id name = capture_add_string(session->writer, str_from("[unknown function]"));
    return capture_add_frame(session->writer,
                             &(struct capture_frame){.kind = FRAME_GAP, .name = name});
}

/*
 * A function is defined in the ring of the thread that met it first, and before any other could
 * learn its id. So a ring that is ahead only has to wait. False if this one must.
 */
static bool take_record(struct trace_session *session, struct traced_thread *thread,
                        struct trace_record record, struct str payload)
{
    struct trace_item item = {.time_ns = timebase_ns(&session->timebase, record.ticks)};
    switch (record.kind) {
    case TRACE_ENTER:
        item.kind = record.flags & RECORD_INHERITED ? TRACED_INHERITED : TRACED_ENTRY;
        item.number = trace_function_frame(session, record.function);
        if (!item.number && thread->timed_out_waits < TIMED_OUT_WAIT_LIMIT &&
            ++thread->stalls < STALL_LIMIT)
            return false;
        thread->timed_out_waits += !item.number && thread->stalls == STALL_LIMIT;
        if (item.number)
            thread->stalls = 0;
        else
            item.number = unknown_frame(session);
        take_call(session, thread, record, &item, payload);
        break;
    case TRACE_EXIT:
        item.kind = TRACED_EXIT;
        item.number = record.flags & RECORD_SUSPENDED                     ? CALL_UNFINISHED
                      : record.flags & (RECORD_ABANDONED | RECORD_RAISED) ? CALL_UNWOUND
                                                                          : CALL_RETURNED;
        take_call(session, thread, record, &item, payload);
        break;
    case TRACE_LOST:
        trace_put_losses(session, thread, item.time_ns);
        item.kind = TRACED_EXIT;
        item.number = CALL_UNFINISHED;
        for (uint32_t i = 0; i < record.function && thread->open.size; i++)
            trace_put_item(session, thread, &item);
        break;
    case TRACE_LINE:
        item.kind = TRACED_LINE;
        item.number = record.function;
        trace_put_item(session, thread, &item);
        break;
    case TRACE_EVENT:
        trace_take_event(session, thread, record, payload);
        break;
    case TRACE_COROUTINE_START:
    case TRACE_COROUTINE_FINISH:
        trace_take_coroutine(session, thread, record, payload);
        break;
    case TRACE_DEFINE:
        trace_define_function(session, thread->process->pid, record.function, payload);
        break;
    case TRACE_COMMAND:
        thread->process->command = capture_add_string(session->writer, payload);
        trace_describe_process(thread->process);
        break;
    case TRACE_THREAD_NAME:
        take_thread_name(session, thread, (pid_t)record.function, payload);
        break;
    case TRACE_CALL_COSTS:
        take_call_costs(session, thread->process, payload);
        break;
    case TRACE_NOTE:
        trace_warn(session, "%.*s", (int)payload.size, payload.data);
        break;
    default:
        break;
    }
    return true;
}

/* Nearly every record is a bare entry or exit. Returns where the first other one is. */
static uint64_t take_bare_records(struct trace_session *session, struct traced_thread *thread,
                                  uint64_t tail, uint64_t end)
{
    struct capture_track *track = capture_track(session->writer, thread->id);
    for (; tail < end; tail += sizeof(struct trace_record)) {
        struct trace_record record;
        memcpy(&record, thread->ring + tail % TRACE_RING_SIZE, sizeof record);
        if (record.kind > TRACE_EXIT || record.flags || record.size)
            break;
        uint64_t time_ns = timebase_ns(&session->timebase, record.ticks);
        if (record.kind == TRACE_EXIT) {
            thread->open.size -= thread->open.size > 0;
            capture_exit(track, time_ns);
            continue;
        }
        frame_id frame = trace_function_frame(session, record.function);
        if (!frame)
            break;
        vector_push(&thread->open, frame);
        capture_enter(track, time_ns, frame);
        session->calls++;
        thread->stalls = 0;
    }
    return tail;
}

enum drain_result trace_drain(struct trace_session *session, struct traced_thread *thread,
                              uint64_t head)
{
    uint64_t tail = thread->tail;
    if (head == tail)
        return DRAIN_EMPTY;
    if (head - tail > TRACE_RING_SIZE || head % sizeof(struct trace_record) ||
        thread->open.size > CAPTURE_DEPTH_LIMIT - 2 * BATCH_SIZE / sizeof(struct trace_record))
        return DRAIN_BROKEN;
    for (uint64_t end = MIN(head, tail + BATCH_SIZE); tail < end;) {
        if (!session->flight && !session->is_paused &&
            (tail = take_bare_records(session, thread, tail, end)) == end)
            break;
        struct trace_record record;
        uint64_t offset = tail % TRACE_RING_SIZE;
        memcpy(&record, thread->ring + offset, sizeof record);
        uint64_t left = TRACE_RING_SIZE - offset;
        uint64_t span = record.kind == TRACE_PADDING ? left : trace_record_span(record.size);
        if (span > left || span > head - tail || record.size > span - sizeof record ||
            (record.kind == TRACE_ENTER && !record.function))
            return DRAIN_BROKEN;
        /* A copy, which the target cannot change between a check and a use. */
        session->payload.size = 0;
        buffer_put(&session->payload, thread->ring + offset + sizeof record, record.size);
        if (record.kind == TRACE_REQUEST) {
            answer(session, thread, record, buffer_str(&session->payload));
        } else if (!take_record(session, thread, record, buffer_str(&session->payload))) {
            break;
        }
        tail += span;
    }
    thread->tail = tail;
    trace_channel_release(&session->channel, thread->slot, tail);
    return tail == head ? DRAIN_EMPTY : DRAIN_MORE;
}

/*
 * The events that pyweft writes, and their fields. A capture holds them by name, so a reader may
 * meet others.
 */
#pragma once

#include "capture/read/reader.h"
#include "capture/write/writer.h"

enum event_name {
    EVENT_GC,
    EVENT_IMPORT,
    EVENT_EXCEPTION,
    EVENT_AUDIT,
    EVENT_SCHEDULE,
    EVENT_RING_FULL,
    EVENT_SPAN,
    EVENT_MARK,
    EVENT_LOCK_HOLDER,
    EVENT_TASK_STEP,
    EVENT_TASK_WAIT,
    EVENT_EXIT,
    EVENT_CRASH,
    EVENT_CALL_COSTS,
};

/* Each has one type. */
enum field_name {
    FIELD_GENERATION,
    FIELD_COLLECTED,
    FIELD_ESTIMATED,
    FIELD_MODULE,
    FIELD_FOUND,
    FIELD_EXCEPTION_TYPE,
    FIELD_AUDIT_EVENT,
    FIELD_PREEMPTED,
    FIELD_LABEL,
    FIELD_LOCK,
    FIELD_WEIGHT_NS,
    FIELD_HOLDER,
    FIELD_HOLDER_PID,
    FIELD_HOLDER_TID,
    FIELD_HOLDER_STACK,
    FIELD_TASK,
    FIELD_FUNCTION,
    FIELD_CPU_NS,
    FIELD_READY_NS,
    FIELD_AWAITED_BY,
    FIELD_AWAIT_STACK,
    FIELD_EXIT_STATUS,
    FIELD_SIGNAL,
    FIELD_OUT_OF_MEMORY,
    FIELD_ID,
    FIELD_PERCENT,
};

struct capture_event event_make(struct capture_writer *writer, enum event_name name,
                                thread_id thread, uint64_t time_ns, uint64_t duration_ns,
                                stack_id stack);

/* `value` is a number, or the id of a string or a stack. */
void event_add(struct capture_writer *writer, struct capture_event *event, enum field_name field,
               int64_t value);

/* Whether `name`, which is an event's, is that of `known`. */
bool event_is(const struct capture *capture, string_id name, enum event_name known);

/* Returns `absent` if the event has no such field. */
int64_t event_value(const struct capture *capture, const struct capture_event *event,
                    enum field_name field, int64_t absent);

#include "capture/event_names.h"

static const char *const events[] = {
    [EVENT_GC] = "gc",
    [EVENT_IMPORT] = "import",
    [EVENT_EXCEPTION] = "exception",
    [EVENT_AUDIT] = "audit",
    [EVENT_SCHEDULE] = "schedule",
    [EVENT_RING_FULL] = "ring_full",
    [EVENT_SPAN] = "span",
    [EVENT_MARK] = "mark",
    [EVENT_LOCK_HOLDER] = "lock_holder",
    [EVENT_TASK_STEP] = "task_step",
    [EVENT_TASK_WAIT] = "task_wait",
    [EVENT_EXIT] = "exit",
    [EVENT_CRASH] = "crash",
    [EVENT_CALL_COSTS] = "call_costs",
};

static const struct {
    const char *name;
    enum field_type type;
} fields[] = {
    [FIELD_GENERATION] = {"generation", FIELD_INTEGER},
    [FIELD_COLLECTED] = {"collected", FIELD_INTEGER},
    [FIELD_ESTIMATED] = {"estimated", FIELD_BOOLEAN},
    [FIELD_MODULE] = {"module", FIELD_STRING},
    [FIELD_FOUND] = {"found", FIELD_BOOLEAN},
    [FIELD_EXCEPTION_TYPE] = {"type", FIELD_STRING},
    [FIELD_AUDIT_EVENT] = {"event", FIELD_STRING},
    [FIELD_PREEMPTED] = {"preempted", FIELD_BOOLEAN},
    [FIELD_LABEL] = {"label", FIELD_STRING},
    [FIELD_LOCK] = {"lock", FIELD_STRING},
    [FIELD_WEIGHT_NS] = {"weight_ns", FIELD_INTEGER},
    [FIELD_HOLDER] = {"holder", FIELD_STRING},
    [FIELD_HOLDER_PID] = {"holder_pid", FIELD_INTEGER},
    [FIELD_HOLDER_TID] = {"holder_tid", FIELD_INTEGER},
    [FIELD_HOLDER_STACK] = {"holder_stack", FIELD_STACK},
    [FIELD_TASK] = {"task", FIELD_STRING},
    [FIELD_FUNCTION] = {"function", FIELD_STRING},
    [FIELD_CPU_NS] = {"cpu_ns", FIELD_INTEGER},
    [FIELD_READY_NS] = {"ready_ns", FIELD_INTEGER},
    [FIELD_AWAITED_BY] = {"awaited_by", FIELD_STRING},
    [FIELD_AWAIT_STACK] = {"await_stack", FIELD_STACK},
    [FIELD_EXIT_STATUS] = {"exit_status", FIELD_INTEGER},
    [FIELD_SIGNAL] = {"signal", FIELD_STRING},
    [FIELD_OUT_OF_MEMORY] = {"out_of_memory", FIELD_BOOLEAN},
    [FIELD_ID] = {"id", FIELD_INTEGER},
    [FIELD_PERCENT] = {"percent", FIELD_INTEGER},
};

struct capture_event event_make(struct capture_writer *writer, enum event_name name,
                                thread_id thread, uint64_t time_ns, uint64_t duration_ns,
                                stack_id stack)
{
    string_id id = capture_add_string(writer, str_from(events[name]));
    return (struct capture_event){time_ns, duration_ns, id, thread, stack, .field_count = 0};
}

void event_add(struct capture_writer *writer, struct capture_event *event, enum field_name field,
               int64_t value)
{
    string_id name = capture_add_string(writer, str_from(fields[field].name));
    event->fields[event->field_count++] = (struct capture_field){name, fields[field].type, value};
}

bool event_is(const struct capture *capture, string_id name, enum event_name known)
{
    return str_equal(capture_string(capture, name), str_from(events[known]));
}

int64_t event_value(const struct capture *capture, const struct capture_event *event,
                    enum field_name field, int64_t absent)
{
    const struct capture_field *found =
        capture_event_field(capture, event, fields[field].name, fields[field].type);
    return found ? found->value : absent;
}

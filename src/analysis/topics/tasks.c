#include "analysis/topics/tasks.h"

#include "base/cleanup.h"
#include "capture/event_names.h"

struct counter {
    const struct view *view;
    struct map members; /* which names each row has had */
};

/* `table` tells the three apart. The key's first part is filled in here. */
static void add(struct counter *counter, struct rows *rows, unsigned table, struct row_key key,
                const struct capture_event *event, uint64_t ns)
{
    const struct capture *capture = counter->view->capture;
    string_id name = (string_id)event_value(capture, event, FIELD_TASK, 0);
    key.parts[0] = starts_with(capture_string(capture, name).data, "Task-") ? 0 : name;
    struct row *row = rows_add(rows, key, event->thread, event->stack, ns);
    row->sums[TASK_CPU_NS] += (uint64_t)event_value(capture, event, FIELD_CPU_NS, 0);
    row->names[TASK_FUNCTION] = (string_id)event_value(capture, event, FIELD_FUNCTION, 0);

    uint64_t member = ((uint64_t)(row - rows->rows.data) << 2 | table) << 32 | name;
    if (name && !map_get(&counter->members, member)) {
        map_put(&counter->members, member, true);
        row->sums[TASK_COUNT]++;
        row->names[TASK_NAME] = row->names[TASK_NAME] ? row->names[TASK_NAME] : name;
    }
    /* The chain that is shown is that of the task that is named. */
    string_id awaited_by = (string_id)event_value(capture, event, FIELD_AWAITED_BY, 0);
    if (awaited_by && name == row->names[TASK_NAME] && !row->other_stack) {
        row->names[TASK_AWAITED_BY] = awaited_by;
        row->other_stack = (stack_id)event_value(capture, event, FIELD_AWAIT_STACK, 0);
    }
}

/*
 * A stall in one call has a line. One that computes has several, and is known by its function. Only
 * Python frames count, since a loop has several native ways into a task.
 */
static struct row_key stall_key(const struct view *view, const struct capture_event *event)
{
    uint64_t cpu_ns = (uint64_t)event_value(view->capture, event, FIELD_CPU_NS, 0), hash = 0;
    node_id innermost = python_place(view, event->stack);
    for (node_id id = innermost; id; id = call_tree_node(&view->stacks, id)->parent) {
        site_id site = call_tree_node(&view->stacks, id)->key;
        if (id == innermost && cpu_ns > event->duration_ns / 10)
            hash = ~(uint64_t)site_get(&view->sites, site)->function;
        else if (id == innermost || site_function(&view->sites, site)->category == CATEGORY_PYTHON)
            hash = hash * 0x9e3779b97f4a7c15 + site;
    }
    return (struct row_key){{0, (uint32_t)hash, (uint32_t)(hash >> 32)}};
}

/* The event has only the name of the task's coroutine. Its frame says which of that name it is. */
static struct row_key coroutine_key(const struct capture *capture,
                                    const struct capture_event *event)
{
    string_id name = (string_id)event_value(capture, event, FIELD_FUNCTION, 0);
    struct row_key key = {{0, name}};
    for (stack_id id = event->stack; id; id = capture->stacks.data[id].parent) {
        const struct capture_frame *frame = &capture->frames.data[capture->stacks.data[id].frame];
        if (frame->kind == FRAME_PYTHON && frame->name == name)
            key = (struct row_key){{0, name, frame->file, frame->first_line}};
    }
    return key;
}

bool task_step_stalls(const struct capture *capture, const struct capture_event *step,
                      uint64_t stall_ns)
{
    uint64_t ready_ns = (uint64_t)event_value(capture, step, FIELD_READY_NS, 0);
    return step->duration_ns - MIN(ready_ns, step->duration_ns) >= stall_ns;
}

void task_analysis_init(struct task_analysis *tasks, const struct view *view, uint64_t stall_ns)
{
    const struct capture *capture = view->capture;
    *tasks = (struct task_analysis){0};
    struct counter counter = {.view = view};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_event event; capture_next_event(&events, &event);) {
        if (!view_has_event(view, &event))
            continue;
        if (event_is(capture, event.name, EVENT_TASK_WAIT)) {
            uint64_t end_ns = event.time_ns + MIN(event.duration_ns, ~event.time_ns);
            add(&counter, &tasks->suspended, 0, (struct row_key){{0, view->visible[event.stack]}},
                &event, view_clamp(view, end_ns) - view_clamp(view, event.time_ns));
        } else if (event_is(capture, event.name, EVENT_TASK_STEP)) {
            add(&counter, &tasks->running, 1, coroutine_key(capture, &event), &event,
                event.duration_ns);
            if (!task_step_stalls(capture, &event, stall_ns))
                continue;
            add(&counter, &tasks->stalls, 2, stall_key(view, &event), &event, event.duration_ns);
            tasks->stall_count++;
            tasks->stalled_ns += event.duration_ns;
        }
    }
    map_deinit(&counter.members);
    rows_sort(&tasks->stalls);
    rows_sort(&tasks->running);
    rows_sort(&tasks->suspended);
}

void task_analysis_deinit(struct task_analysis *tasks)
{
    rows_deinit(&tasks->stalls);
    rows_deinit(&tasks->running);
    rows_deinit(&tasks->suspended);
}

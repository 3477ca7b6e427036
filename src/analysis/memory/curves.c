#include "analysis/memory/curves.h"

#include "analysis/memory/peak.h"
#include "base/cleanup.h"
#include "capture/memory.h"

static void add_counters(const struct view *view, curve_points *points)
{
    const struct capture *capture = view->capture;
    auto_free bool *is_shown = xcalloc(capture->processes.size, sizeof *is_shown);
    for (thread_id id = 1; id < capture->threads.size; id++)
        is_shown[capture->threads.data[id].process] |= view_has_thread(view, id);
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);) {
        const struct capture_measure *measure = &capture->measures.data[value.measure];
        process_id process = capture->threads.data[value.thread].process;
        if (measure->kind == MEASURE_COUNTER && is_shown[process] &&
            value.time_ns >= view->from_ns && value.time_ns < view->to_ns)
            vector_push(points,
                        (struct curve_point){process, capture_string(capture, measure->name).data,
                                             capture_string(capture, measure->unit).data,
                                             value.time_ns, .level = value.amount});
    }
}

static void add_live(const struct view *view, curve_points *points)
{
    auto_vector level_changes changes = {0};
    live_changes_find(view, view->to_ns - 1, &changes);
    auto_free struct curve_point *latest = xcalloc(view->capture->processes.size, sizeof *latest);
    vector_for_each(change, &changes) {
        struct curve_point *point = &latest[change->process];
        if (point->name && point->time_ns != change->time_ns)
            vector_push(points, *point);
        *point = (struct curve_point){change->process, CURVE_LIVE, MEMORY_UNIT, change->time_ns,
                                      .level = point->level + change->bytes};
    }
    for (process_id id = 0; id < view->capture->processes.size; id++) {
        if (latest[id].name)
            vector_push(points, latest[id]);
    }
}

static int compare_curves(const struct curve_point *a, const struct curve_point *b)
{
    return a->process != b->process ? COMPARE(a->process, b->process) : strcmp(a->name, b->name);
}

DEFINE_ORDER(compare_points, struct curve_point,
             compare_curves(a, b) ? compare_curves(a, b) : COMPARE(a->time_ns, b->time_ns))

void curves_find(const struct view *view, curve_points *points)
{
    if (view->capture->measures.size <= 1)
        return;
    add_counters(view, points);
    add_live(view, points);
    vector_sort(points, compare_points);
    vector_for_each(point, points)
        point->begins_curve = point == points->data || compare_curves(point - 1, point);
}

#include "analysis/topics/coroutines.h"

#include "base/cleanup.h"
#include "capture/suspended.h"

DEFINE_ORDER(compare_rows, struct coroutine_row,
             COMPARE(b->stats.sum_ns, a->stats.sum_ns) ?: COMPARE(a->site, b->site))

static bool is_shown(const struct profile *profile, const struct coroutine_row *row)
{
    const struct view *view = &profile->view;
    function_id function = site_get(&view->sites, row->site)->function;
    uint64_t steps = profile->functions[function].stats.calls;
    /* A threshold drops short steps, and any other filter the whole coroutine. */
    if (!steps)
        return !view->call_filter.marks && !view->call_filter.depth &&
               view->call_level == FRAMES_ALL && !view->options->hide.patterns.size;
    return steps != row->stats.calls;
}

void find_coroutines(const struct profile *profile, coroutine_rows *rows)
{
    const struct view *view = &profile->view;
    const struct capture *capture = view->capture;
    if (!view->shows_calls || !capture_has_measure(capture, MEASURE_COROUTINE))
        return;
    cleanup(map_deinit) struct map places = {0}; /* function -> 1 + the index of its row */
    auto_vector coroutine_rows all = {0};
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);) {
        if (!measure_is(capture, value.measure, MEASURE_COROUTINE) || !value.stack ||
            !view_has_thread(view, value.thread) || value.time_ns < view->from_ns ||
            value.time_ns >= view->to_ns || value.amount < view->call_filter.threshold)
            continue;
        site_id site = view->callees[capture->stacks.data[value.stack].frame].site;
        function_id function = site_get(&view->sites, site)->function;
        if (!map_get(&places, function)) {
            vector_push(&all, (struct coroutine_row){.site = site});
            map_put(&places, function, all.size);
        }
        call_stats_add(&all.data[map_get(&places, function) - 1].stats, value.amount, true);
    }
    vector_for_each(row, &all) {
        if (is_shown(profile, row))
            vector_push(rows, *row);
    }
    vector_sort(rows, compare_rows);
}

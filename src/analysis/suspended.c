#include "analysis/suspended.h"

#include "analysis/frame_filter.h"
#include "analysis/memory/blocks.h"
#include "base/cleanup.h"
#include "capture/suspended.h"
#include "capture/waits_on.h"

enum activity {
    ACTIVITY_OWN = 1,     /* the stack has a frame of the user's */
    ACTIVITY_WAITING = 2, /* below the last of those, it waits for work or for the end */
};

static bool waits_for_work(const struct capture *capture, const struct capture_frame *frame)
{
    static const struct {
        const char *file, *name; /* the end of each */
    } places[] = {
        {"/asyncio/queues.py", "get"},
        {"/asyncio/locks.py", "wait"},
        {"/asyncio/base_events.py", "serve_forever"},
        {"/uvicorn/server.py", "serve"},
        {"/uvicorn/server.py", "main_loop"},
        {"/gevent/baseserver.py", "serve_forever"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (ends_with(capture_string(capture, frame->file).data, places[i].file) &&
            ends_with(capture_string(capture, frame->name).data, places[i].name))
            return true;
    }
    return false;
}

static uint8_t *find_activity(struct view *view)
{
    const struct capture *capture = view->capture;
    auto_free uint8_t *by_frame = xcalloc(capture->frames.size, 1);
    for (frame_id id = 1; id < capture->frames.size; id++) {
        const struct capture_frame *frame = &capture->frames.data[id];
        if (frame->kind == FRAME_PYTHON)
            by_frame[id] = waits_for_work(capture, frame)               ? ACTIVITY_WAITING
                           : view_frame_traits(view, frame) & TRAIT_OWN ? ACTIVITY_OWN
                                                                        : 0;
    }
    uint8_t *by_stack = xcalloc(capture->stacks.size, 1);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        by_stack[id] = by_frame[stack.frame] == ACTIVITY_OWN
                           ? ACTIVITY_OWN
                           : by_frame[stack.frame] | by_stack[stack.parent];
    }
    return by_stack;
}

static void begin(struct suspended_pass *pass)
{
    const struct capture *capture = pass->events.capture = pass->view->capture;
    const struct view_options *options = pass->view->options;
    pass->has_begun = true;
    if (pass->view->measure.source != SOURCE_SAMPLES || options->threads || options->tids.size ||
        (options->mode != MODE_WALL && options->mode != MODE_ACTIVE && !pass->any_mode))
        return;
    pass->has_values = capture_has_measure(capture, MEASURE_SUSPENDED);
    if (pass->has_values && (options->mode == MODE_ACTIVE || pass->any_mode))
        pass->activity = find_activity(pass->view);
}

void suspended_pass_deinit(struct suspended_pass *pass)
{
    capture_events_deinit(&pass->events);
    free(pass->activity);
    map_deinit(&pass->rooted);
}

/* Somebody waits for whatever is in a span. */
static bool is_idle(const struct suspended_pass *pass, const struct capture_value *value)
{
    size_t labels;
    capture_labels(pass->view->capture, value->labels, &labels);
    bool has_peer = waits_on(pass->view->capture, value->labels), is_in_span = labels > has_peer;
    if (!pass->activity || is_in_span)
        return false;
    if (subject_kind_in(pass->view->capture, value->labels) == SUBJECT_LISTENER)
        return true;
    uint8_t activity = pass->activity[value->stack];
    return has_peer ? !(activity & ACTIVITY_OWN) : activity != ACTIVITY_OWN;
}

bool suspended_pass_next(struct suspended_pass *pass, struct capture_value *value, node_id *node)
{
    struct view *view = pass->view;
    if (!pass->has_begun)
        begin(pass);
    while (pass->has_values && capture_next_value(&pass->events, value)) {
        if (!measure_is(view->capture, value->measure, MEASURE_SUSPENDED) ||
            view_judge_value(view, value) != VERDICT_SHOWN)
            continue;
        pass->is_idle = is_idle(pass, value);
        if (pass->is_idle && !pass->any_mode)
            continue;
        *node = view_stack(view, value->stack, value->labels);
        if (view->in_focus || view->label_sites) /* those choose the roots */
            return true;
        node_id root = call_tree_child(&view->stacks, 0, site_of_gap(&view->sites, "[suspended]"));
        *node = call_tree_graft(&view->stacks, root, &view->stacks, *node, &pass->rooted);
        return true;
    }
    return false;
}

#include "analysis/topics/jit_share.h"

#include "base/cleanup.h"

/* A stack's innermost Python frame, and the JIT frame that runs it or 0. */
struct runner {
    frame_id frame, jit;
};

struct times {
    uint64_t own_ns, jit_ns;
    function_id function, jit_function;
};

static bool has_jit_frames(const struct capture *capture)
{
    vector_for_each(frame, &capture->frames) {
        if (frame_is_cpythons_jit(frame))
            return true;
    }
    return false;
}

static struct runner *find_runners(const struct capture *capture)
{
    struct runner *runners = xcalloc(capture->stacks.size, sizeof *runners);
    for (stack_id id = 1; id < capture->stacks.size; id++) {
        struct capture_stack stack = capture->stacks.data[id];
        const struct capture_frame *frame = &capture->frames.data[stack.frame];
        runners[id] =
            frame->kind == FRAME_PYTHON ? (struct runner){stack.frame, 0} : runners[stack.parent];
        if (frame_is_cpythons_jit(frame))
            runners[id].jit = stack.frame;
    }
    return runners;
}

static function_id function_of(struct view *view, frame_id frame)
{
    site_id site = site_of_frame(&view->sites, &view->capture->frames.data[frame]);
    return site_get(&view->sites, site)->function;
}

/* By frame; NULL if no sample is in JIT code. */
static struct times *add_up(struct view *view)
{
    const struct capture *capture = view->capture;
    if (view->measure.source != SOURCE_SAMPLES || !has_jit_frames(capture))
        return NULL;
    auto_free struct runner *runners = find_runners(capture);
    struct times *times = xcalloc(capture->frames.size, sizeof *times);
    bool is_any = false;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_sample sample; capture_next_sample(&events, &sample);) {
        struct runner runner = runners[sample.stack];
        if (!runner.frame || view_judge(view, &sample) != VERDICT_SHOWN)
            continue;
        struct times *time = &times[runner.frame];
        time->own_ns += sample.weight_ns;
        time->jit_ns += runner.jit ? sample.weight_ns : 0;
        is_any |= runner.jit != 0;
        if (!time->function)
            time->function = function_of(view, runner.frame);
        if (runner.jit && !time->jit_function)
            time->jit_function = function_of(view, runner.jit);
    }
    if (is_any)
        return times;
    free(times);
    return NULL;
}

void breakdown_init_with_jit(struct breakdown *breakdown, struct profile *profile)
{
    const struct site_table *table = &profile->view.sites;
    auto_free struct times *by_frame = add_up(&profile->view); /* first, as it may add sites */
    breakdown_init(breakdown, profile, GROUP_FUNCTIONS);
    if (!by_frame)
        return;

    auto_free struct times *by_function = xcalloc(table->functions.size, sizeof *by_function);
    for (frame_id id = 1; id < profile->view.capture->frames.size; id++) {
        by_function[by_frame[id].function].own_ns += by_frame[id].own_ns;
        by_function[by_frame[id].function].jit_ns += by_frame[id].jit_ns;
    }
    for (frame_id id = 1; id < profile->view.capture->frames.size; id++) {
        if (by_frame[id].jit_function)
            by_function[by_frame[id].jit_function] = by_function[by_frame[id].function];
    }
    for (size_t key = 1; key < breakdown->entries.size; key++) {
        struct entry *entry = &breakdown->entries.data[key];
        const struct times *time = &by_function[entry->function - table->functions.data];
        entry->own_ns = time->own_ns;
        entry->jit_ns = time->jit_ns;
    }
}

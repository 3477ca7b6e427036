#include "export/page/failures.h"

#include "analysis/frame_filter.h"
#include "analysis/process_ends.h"
#include "base/cleanup.h"
#include "base/text/text.h"

/* The innermost Python frame of the user's own, or else any Python frame, or else NULL. */
static const struct capture_frame *find_line(struct view *view, stack_id stack)
{
    const struct capture *capture = view->capture;
    const struct capture_frame *python = NULL;
    for (; stack; stack = capture->stacks.data[stack].parent) {
        const struct capture_frame *frame =
            &capture->frames.data[capture->stacks.data[stack].frame];
        if (frame->kind != FRAME_PYTHON)
            continue;
        if (view_frame_traits(view, frame) & TRAIT_OWN)
            return frame;
        python = python ? python : frame;
    }
    return python;
}

static void describe_crash(struct view *view, stack_id stack, struct buffer *out)
{
    const struct capture *capture = view->capture;
    cleanup(site_table_deinit) struct site_table sites; /* the view's own are written already */
    site_table_init(&sites, capture, view->options);
    const struct capture_frame *innermost =
        &capture->frames.data[capture->stacks.data[stack].frame];
    text_put(out, ", in ");
    site_put_label(&sites, site_of_frame(&sites, innermost), out);
    const struct capture_frame *line = find_line(view, stack);
    if (line && line != innermost) {
        text_put(out, ", from ");
        site_put_label(&sites, site_of_frame(&sites, line), out);
    }
}

void page_put_failures(struct json *json, struct view *view)
{
    struct failures failures = find_failures(view->capture);
    cleanup(buffer_deinit) struct buffer text = {0};
    json_begin_array(json, "failures");
    for (size_t i = 0; i < failures.count; i++) {
        describe_failure(view->capture, view->options, &failures.first[i], &text);
        if (failures.first[i].end.crash_stack)
            describe_crash(view, failures.first[i].end.crash_stack, &text);
        json_str(json, NULL, buffer_str(&text));
        text.size = 0;
    }
    if (describe_other_failures(&failures, &text))
        json_str(json, NULL, buffer_str(&text));
    json_end_array(json);
}

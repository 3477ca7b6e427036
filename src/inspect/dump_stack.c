#include "inspect/dump_stack.h"

static stack_id named_stack(const struct capture *capture, const struct dump_thread *thread)
{
    stack_id recorded = thread->sample.stack;
    return capture->stack_ids.size ? capture->stack_ids.data[recorded] : recorded;
}

bool dump_shows_thread(const struct view *view, const struct dump_thread *thread)
{
    struct capture_sample sample = thread->sample;
    sample.stack = named_stack(view->capture, thread);
    return view_judge(view, &sample) == VERDICT_SHOWN;
}

bool dump_is_free_threaded(const struct view *view, const struct dump_process *process)
{
    string_id version = view->capture->processes.data[process->id].python_version;
    return ends_with(capture_string(view->capture, version).data, "t");
}

node_id dump_visible_stack(const struct view *view, const struct dump_thread *thread)
{
    return view->visible[named_stack(view->capture, thread)];
}

/* The walk may have met frames that are not in the stack, such as one that had not begun. */
static const python_variables *take_variables(const struct dump_thread *thread, frame_id id,
                                              size_t *next)
{
    for (size_t tried = 0; tried < thread->frames.size; tried++) {
        const struct dump_frame *frame = &thread->frames.data[(*next)++ % thread->frames.size];
        if (frame->id == id)
            return &frame->variables;
    }
    return NULL;
}

void dump_show_frames(const struct view *view, const struct dump_thread *thread,
                      struct sources *sources, shown_frames *frames)
{
    const struct capture *capture = view->capture;
    stack_id stack = named_stack(capture, thread);
    size_t next_variables = 0;
    for (node_id node = view->visible[stack]; node;) {
        const struct call_node *visible = call_tree_node(&view->stacks, node);
        const struct site *site = site_get(&view->sites, visible->key);
        struct shown_frame shown = {.site = visible->key};
        bool is_python = site_function(&view->sites, visible->key)->category == CATEGORY_PYTHON;
        /* Native code's relative paths are those of the machine that built it. */
        if (!view->options->no_source &&
            (is_python || (site->file.size && site->file.data[0] == '/')))
            shown.source = sources_line(sources, site->file, site->line);

        /* Each Python frame is one of the stack's, among others that may be hidden. */
        for (; is_python && stack; stack = capture->stacks.data[stack].parent) {
            frame_id id = capture->stacks.data[stack].frame;
            if (capture->frames.data[id].kind != FRAME_PYTHON)
                continue;
            shown.variables = take_variables(thread, id, &next_variables);
            is_python = view->visible[stack] != node;
        }
        shown.is_entry =
            !stack || capture->frames.data[capture->stacks.data[stack].frame].kind != FRAME_PYTHON;
        vector_push(frames, shown);
        node = visible->parent;
    }
}

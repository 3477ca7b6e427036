#include "capture/write/replace.h"

#include "base/cleanup.h"

struct builder {
    const struct capture *capture;
    VECTOR(struct capture_stack) stacks;
    struct map ids; /* parent << 32 | frame -> id */
};

/*
 * A recorded stack, rebuilt. The Python frames that an eval frame runs come before what is inlined
 * into it, as they do before what it calls; so that part of its chain waits until they have ended.
 */
struct partial {
    stack_id stack;
    const frame_id *waiting; /* ends with 0; or NULL */
};

static bool wraps(const struct capture_frame *caller, const struct capture_frame *callee)
{
    return (caller->flags & FRAME_WRAPPING) > (callee->flags & FRAME_WRAPPING) &&
           caller->name == callee->name && caller->module == callee->module;
}

static stack_id push(struct builder *builder, stack_id parent, frame_id frame)
{
    const struct capture_frame *frames = builder->capture->frames.data;
    const struct capture_stack *top = &builder->stacks.data[parent];
    if (wraps(&frames[top->frame], &frames[frame]))
        parent = top->parent;

    uint64_t key = (uint64_t)parent << 32 | frame;
    stack_id stack = (stack_id)map_get(&builder->ids, key);
    if (!stack) {
        stack = (stack_id)builder->stacks.size;
        vector_push(&builder->stacks, (struct capture_stack){parent, frame});
        map_put(&builder->ids, key, stack);
    }
    return stack;
}

static stack_id push_chain(struct builder *builder, stack_id stack, const frame_id *chain)
{
    for (; chain && *chain; chain++)
        stack = push(builder, stack, *chain);
    return stack;
}

static struct partial extend(struct builder *builder, struct partial parent, stack_id whole_parent,
                             frame_id recorded)
{
    const struct capture *capture = builder->capture;
    const struct capture_frame *frame = &capture->frames.data[recorded];
    if (frame->kind == FRAME_PYTHON)
        return (struct partial){push(builder, parent.stack, recorded), parent.waiting};
    if (frame->kind == FRAME_GAP) /* what was waiting lies somewhere inside it */
        return (struct partial){push(builder, parent.stack, recorded), NULL};

    size_t start = map_get(&capture->replacements, recorded);
    if (!start)
        return (struct partial){push(builder, whole_parent, recorded), NULL};
    const frame_id *chain = &capture->chains.data[start];
    if (frame->flags & FRAME_EVAL)
        return (struct partial){push(builder, whole_parent, chain[0]), chain + 1};
    return (struct partial){push_chain(builder, whole_parent, chain), NULL};
}

void capture_apply_replacements(struct capture *capture)
{
    if (!capture->replacements.size)
        return;
    struct builder builder = {.capture = capture};
    auto_free struct partial *partials = xcalloc(capture->stacks.size, sizeof *partials);
    vector_push(&builder.stacks, (struct capture_stack){0});
    vector_push(&capture->stack_ids, 0);
    for (size_t id = 1; id < capture->stacks.size; id++) {
        struct capture_stack recorded = capture->stacks.data[id];
        partials[id] = extend(&builder, partials[recorded.parent],
                              capture->stack_ids.data[recorded.parent], recorded.frame);
        stack_id whole = push_chain(&builder, partials[id].stack, partials[id].waiting);
        vector_push(&capture->stack_ids, whole);
    }
    map_deinit(&builder.ids);
    free(capture->stacks.data);
    capture->stacks.data = builder.stacks.data;
    capture->stacks.size = builder.stacks.size;
    capture->stacks.capacity = builder.stacks.capacity;
}

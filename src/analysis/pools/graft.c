#include "analysis/pools/graft.h"

#include "analysis/plumbing.h"
#include "base/cleanup.h"

void grafter_init(struct grafter *grafter, struct capture *capture)
{
    *grafter = (struct grafter){.capture = capture,
                                .string_count = capture->strings.size,
                                .frame_count = capture->frames.size,
                                .stack_count = capture->stacks.size};
    char *name = xstrdup("[pool thread, inferred]");
    vector_push(&capture->strings, str_from(name));
}

void grafter_deinit(struct grafter *grafter)
{
    map_deinit(&grafter->markers);
    map_deinit(&grafter->stacks);
    map_deinit(&grafter->grafted);
    vector_deinit(&grafter->path);
}

void grafter_undo(struct grafter *grafter)
{
    struct capture *capture = grafter->capture;
    free((char *)capture->strings.data[grafter->string_count].data);
    capture->strings.size = grafter->string_count;
    capture->frames.size = grafter->frame_count;
    capture->stacks.size = grafter->stack_count;
    grafter_deinit(grafter);
}

/* It names the pool's library, which may be all that a stripped one tells. */
static frame_id marker(struct grafter *grafter, module_id module)
{
    struct capture *capture = grafter->capture;
    if (!map_get(&grafter->markers, module)) {
        map_put(&grafter->markers, module, capture->frames.size);
        vector_push(&capture->frames,
                    (struct capture_frame){FRAME_GAP, .name = (string_id)grafter->string_count,
                                           .module = module});
    }
    return (frame_id)map_get(&grafter->markers, module);
}

static stack_id push(struct grafter *grafter, stack_id parent, frame_id frame)
{
    uint64_t key = (uint64_t)parent << 32 | frame;
    if (!map_get(&grafter->stacks, key)) {
        map_put(&grafter->stacks, key, grafter->capture->stacks.size);
        vector_push(&grafter->capture->stacks, (struct capture_stack){parent, frame});
    }
    return (stack_id)map_get(&grafter->stacks, key);
}

stack_id grafter_graft(struct grafter *grafter, stack_id line, stack_id work)
{
    uint64_t key = (uint64_t)line << 32 | work;
    stack_id stack = (stack_id)map_get(&grafter->grafted, key);
    if (stack)
        return stack;
    const struct capture *capture = grafter->capture;
    grafter->path.size = 0;
    stack_id at = work;
    do
        vector_push(&grafter->path, capture->stacks.data[at].frame);
    while ((at = capture->stacks.data[at].parent));
    const frame_id *path = grafter->path.data;
    size_t left = grafter->path.size;
    if (!left)
        return line;
    while (left > 1 && plumbing_starts_thread(capture, &capture->frames.data[path[left - 1]]))
        left--;

    stack = push(grafter, line, marker(grafter, capture->frames.data[path[left - 1]].module));
    while (left)
        stack = push(grafter, stack, path[--left]);
    map_put(&grafter->grafted, key, stack);
    return stack;
}

void graft_pool_threads(struct capture *capture)
{
    auto_vector pool_links links = {0};
    find_pool_links(capture, &links);
    if (!links.size)
        return;
    cleanup(grafter_deinit) struct grafter grafter;
    grafter_init(&grafter, capture);
    vector_for_each(link, &links) {
        stack_id stack = grafter_graft(&grafter, link->line, link->work);
        vector_push(&capture->grafts, (struct capture_graft){link->sample, stack});
    }
}

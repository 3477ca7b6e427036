#include "unwind/greenlet.h"

static bool is_greenlet(const struct native_frame *frame)
{
    return starts_with(path_base(frame->location->module->path), "_greenlet.");
}

/* The module's frames within the Python frames are those of a switch, and not of an entry. */
bool greenlet_cut_stack(struct native_stack *stack, const struct weave *weave)
{
    const struct native_frame *frames = stack->frames.data;
    size_t at = 0, count = stack->frames.size, groups = 0;
    vector_for_each(group, &weave->groups)
        groups += group->count > 0;
    for (size_t left = groups; at < count && left > 0; at++)
        left -= frames[at].is_eval;
    /* This is the path of every sample, so look at each module's name only once. */
    while (at < count &&
           ((at > 0 && frames[at].location->module == frames[at - 1].location->module) ||
            !is_greenlet(&frames[at])))
        at++;
    if (at == count)
        return false;
    stack->frames.size = at + 1;
    stack->loss = LOSS_NONE;
    stack->inferred = stack->has_own_root = false;
    return true;
}

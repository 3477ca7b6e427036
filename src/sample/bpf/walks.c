#include "sample/bpf/walks.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "unwind/steps.h"

/* Whether the walk, with no more of the copy than it asks for, gives what the whole copy does. */
static bool check_walk(const struct process *process, const struct snapshot *snapshot,
                       size_t needed_size)
{
    struct snapshot walked = *snapshot, copied = *snapshot;
    walked.stacks[0].size = MIN(walked.stacks[0].size, needed_size);
    walked.stacks[1].size = copied.walked_count = 0;
    struct native_stack by_walk = {0}, by_tables = {.method = UNWIND_DWARF};
    native_unwind(&process->space, &walked, &by_walk);
    native_unwind(&process->space, &copied, &by_tables);
    bool is_same = native_stack_equal(&by_walk, &by_tables);
    vector_deinit(&by_walk.frames);
    vector_deinit(&by_tables.frames);
    return is_same;
}

void walks_unwind(struct walk_tally *tally, struct step_slot *steps, struct decoder *decoder,
                  const struct process *process, struct snapshot *snapshot, size_t needed_size)
{
    enum unwind_method method = decoder_method(decoder);
    bool is_walked = snapshot->walked_count;
    tally->stacks++;
    tally->walked += is_walked;
    if (is_walked && method == UNWIND_CHECK && !check_walk(process, snapshot, needed_size)) {
        tally->different++;
        snapshot->walked_count = 0;
    }
    const struct native_stack *stack = decoder_unwind(decoder, &process->space, snapshot);
    if (method != UNWIND_DWARF && (!snapshot->walked_count || stack->is_misled))
        steps_teach(steps, stack, method == UNWIND_FP);
}

void walk_tally_tell(const struct walk_tally *tally, struct tracker *tracker)
{
    auto_free char *text = xasprintf("the kernel walked %" PRIu64 " of %" PRIu64 " native stacks",
                                     tally->walked, tally->stacks);
    if (decoder_method(tracker->decoder) == UNWIND_CHECK)
        log_info("%s; the unwind tables differ on %" PRIu64, text, tally->different);
    else
        log_debug("%s", text);
}

#include "analysis/memory/peak.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"

DEFINE_ORDER(compare_changes, struct level_change, COMPARE(a->time_ns, b->time_ns))

void live_changes_find(const struct view *view, uint64_t until_ns, level_changes *changes)
{
    cleanup(block_pass_deinit) struct block_pass pass;
    block_pass_init(&pass, view->capture);
    for (struct block block; block_pass_next(&pass, &block);) {
        const struct capture_value *value = &block.value;
        if (value->time_ns > until_ns || block.gone_ns <= view->from_ns ||
            !view_has_thread(view, value->thread))
            continue;
        process_id process = view->capture->threads.data[value->thread].process;
        vector_push(changes, (struct level_change){MAX(value->time_ns, view->from_ns),
                                                   value->amount, process});
        if (block.gone_ns <= until_ns)
            vector_push(changes, (struct level_change){block.gone_ns, -value->amount, process});
    }
    vector_sort(changes, compare_changes);
}

struct live_peak live_peak_find(const struct view *view, process_id only, uint64_t until_ns)
{
    auto_vector level_changes changes = {0};
    live_changes_find(view, until_ns, &changes);
    struct live_peak peak = {view->from_ns, 0};
    uint64_t level = 0;
    vector_for_each(change, &changes) {
        level += !only || change->process == only ? change->bytes : 0;
        bool ends_instant = change == vector_last(&changes) || change[1].time_ns != change->time_ns;
        if (ends_instant && level > peak.bytes)
            peak = (struct live_peak){change->time_ns, level};
    }
    return peak;
}

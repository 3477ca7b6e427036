#include "export/amounts.h"

#include "analysis/values.h"
#include "base/cleanup.h"

static void add_values(struct amounts *amounts, struct view *view)
{
    cleanup(value_pass_deinit) struct value_pass pass;
    value_pass_init(&pass, view, 0);
    for (struct view_value value; value_pass_next(&pass, &value);)
        vector_push(&amounts->list, (struct amount){value.thread, value.node, value.time_ns,
                                                    .weight = (int64_t)value.amount});
    amounts->why_empty = explain_empty(view, pass.totals.verdicts);
}

static void add_blocks(struct amounts *amounts, struct view *view)
{
    cleanup(block_pass_deinit) struct block_pass pass;
    block_pass_init(&pass, view->capture);
    for (struct block block; block_pass_next(&pass, &block);) {
        const struct capture_value *value = &block.value;
        if (view_judge_value(view, value) != VERDICT_SHOWN)
            continue;
        struct amount amount = {value->thread, view_stack(view, value->stack, value->labels),
                                value->time_ns, (int64_t)value->amount, .address = value->object};
        vector_push(&amounts->list, amount);
        amount.time_ns = block.freed_ns;
        amount.weight = (int64_t)-value->amount;
        if (block.freed_ns < view->to_ns)
            vector_push(&amounts->list, amount);
    }
}

/* Blocks come in the order of their frees, so an address is freed before it is used again. */
DEFINE_ORDER(compare_amounts, struct amount,
             a->thread != b->thread     ? COMPARE(a->thread, b->thread)
             : a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
                                        : COMPARE(a->order, b->order))

void amounts_init(struct amounts *amounts, struct view *view)
{
    *amounts = (struct amounts){0};
    if (view->measure.source == SOURCE_VALUES)
        add_values(amounts, view);
    else if (view->measure.source == SOURCE_SAMPLES && capture_has_memory_stacks(view->capture))
        add_blocks(amounts, view);
    for (size_t i = 0; i < amounts->list.size; i++)
        amounts->list.data[i].order = i;
    vector_sort(&amounts->list, compare_amounts);
}

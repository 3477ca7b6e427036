/*
 * Keeps very deep stacks from slowing their thread. Such a stack is copied at every Nth tick that
 * finds one like it, and the sample stands for all N. The stride N follows from the stack's size,
 * which is known before anything is copied, so the time of a deep stack never goes to a shallow
 * one, nor the reverse. No clock is involved, so a hiccup of the machine never changes the rate.
 */
#pragma once

#include "abi/types.h"

enum {
    /* Round figures from deep recursion on a 2.6 GHz server CPU. */
    BUDGET_BYTES_PER_NS = 8,
    BUDGET_NS_PER_STEP = 40,
    BUDGET_USUAL_NS = 10000, /* of a sample that is not deep, which nothing is charged for */

    BUDGET_SHARE = 20,        /* sampling may take one part in this many */
    BUDGET_ALWAYS_NS = 25000, /* a sample this cheap is taken at any rate the user asks for */

    BUDGET_RANGES = 8, /* strides up to 1, 2, 4 and so on */
    /*
     * Work at the bottom of a recursion has one depth, and the way there has all. Counting them
     * mostly apart keeps their shares as exact as if every tick had been sampled. That is done only
     * for short strides, and once the thread has had many deep samples, since each class holds back
     * some time.
     */
    BUDGET_DEPTH_GROUPS = 4,
    BUDGET_GROUPED_RANGES = 4,
    BUDGET_UNGROUPED_SAMPLES = 48,
    BUDGET_CLASSES = BUDGET_GROUPED_RANGES * (BUDGET_DEPTH_GROUPS - 1) + BUDGET_RANGES,
};

/* One for each thread. A zeroed one has skipped nothing. */
struct budget {
    uint64_t reserved_ns; /* the sum over the classes */
    /* A sample had a stride above 1. Only from then on is the depth worth reading beforehand. */
    uint64_t has_been_deep;
    uint64_t charged_ns; /* for copying a deep stack, and not yet taken off the next tick */
    uint64_t deep_samples;
    struct budget_class {
        uint64_t ticks, ns; /* that were skipped */
    } classes[BUDGET_CLASSES];
};

/* What is known of a stack before it is copied. */
struct forecast {
    uint64_t stride, depth;
};

/* `walk_steps` is what a walk of the Python frames took, or beforehand their number. */
abi_inline uint64_t budget_stride(uint64_t stack_bytes, uint64_t walk_steps, uint64_t period_ns)
{
    uint64_t cost = stack_bytes / BUDGET_BYTES_PER_NS + walk_steps * BUDGET_NS_PER_STEP;
    uint64_t allowed = period_ns / BUDGET_SHARE;
    return 1 + cost / (allowed > BUDGET_ALWAYS_NS ? allowed : BUDGET_ALWAYS_NS);
}

abi_inline struct forecast budget_forecast(uint64_t stack_bytes, uint64_t depth, uint64_t period_ns)
{
    return (struct forecast){budget_stride(stack_bytes, depth, period_ns), depth};
}

abi_inline struct budget_class *budget_class_of(struct budget *budget, struct forecast stack)
{
    uint64_t index = 0;
    abi_rolled
    for (uint64_t rest = stack.stride - 1; rest && index < BUDGET_RANGES - 1; rest >>= 1)
        index++;
    uint64_t group = stack.depth % BUDGET_DEPTH_GROUPS;
    if (index < BUDGET_GROUPED_RANGES && group && budget->deep_samples >= BUDGET_UNGROUPED_SAMPLES)
        index += BUDGET_RANGES + (group - 1) * BUDGET_GROUPED_RANGES;
    abi_opaque(index);
    return &budget->classes[index < BUDGET_CLASSES ? index : 0];
}

/*
 * The time that copying a deep stack has taken is part of what the next tick stands for, whatever
 * stack that finds. This moves half of it from there to the next sample of a stack like the one
 * copied. The other half is that stack's already: a tick stands for the program's own time on both
 * sides of it, and the copy has shortened that by as much.
 */
abi_inline void budget_charge(struct budget *budget, struct forecast stack, uint64_t cost_ns,
                              uint64_t period_ns)
{
    uint64_t usual_ns = stack.stride * BUDGET_USUAL_NS;
    cost_ns = cost_ns > usual_ns ? (cost_ns - usual_ns) / 2 : 0;
    cost_ns = cost_ns < period_ns / 2 ? cost_ns : period_ns / 2;
    budget_class_of(budget, stack)->ns += cost_ns;
    budget->reserved_ns += cost_ns;
    budget->charged_ns += cost_ns;
}

/*
 * For a tick that stands for `tick_ns`, and finds that stack. Returns the time that its
 * sample stands for, or 0 if no sample is to be taken.
 */
abi_inline uint64_t budget_admit(struct budget *budget, struct forecast stack, uint64_t tick_ns)
{
    uint64_t repaid_ns = budget->charged_ns < tick_ns ? budget->charged_ns : 0;
    budget->charged_ns -= repaid_ns;
    tick_ns -= repaid_ns;
    if (stack.stride <= 1)
        return tick_ns;
    struct budget_class *class = budget_class_of(budget, stack);
    if (++class->ticks < stack.stride) {
        class->ns += tick_ns;
        budget->reserved_ns += tick_ns;
        return 0;
    }
    tick_ns += class->ns;
    budget->reserved_ns -= class->ns;
    *class = (struct budget_class){0};
    budget->deep_samples++;
    return tick_ns;
}

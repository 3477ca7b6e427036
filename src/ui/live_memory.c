#include "ui/live_memory.h"

#include "analysis/memory/blocks.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/memory.h"

/* A process that runs has its size written each second. */
#define SILENCE_NS (2 * NS_PER_S)

struct stack_bytes {
    uint64_t allocated[2], touched[2]; /* in all, and of late */
    uint64_t live;
    /* What was live at the peak of that number. If there has been one since, `live` is that. */
    uint64_t at_peak, peak_count;
};

struct process_bytes {
    struct map live; /* by stack */
    uint64_t resident, resident_ns;
};

void live_memory_deinit(struct live_memory *memory)
{
    vector_for_each(process, &memory->processes)
        map_deinit(&process->live);
    vector_deinit(&memory->processes);
    vector_deinit(&memory->stacks);
}

/* `change` is modulo 2^64. */
static void change_live(struct live_memory *memory, stack_id id, uint64_t change)
{
    struct stack_bytes *stack = &memory->stacks.data[id];
    if (stack->peak_count != memory->peak_count) {
        stack->at_peak = stack->live;
        stack->peak_count = memory->peak_count;
    }
    stack->live += change;
    memory->live += change;
    if (memory->live > memory->peak) {
        memory->peak = memory->live;
        memory->peak_count++;
    }
}

static void change_owned(struct live_memory *memory, struct process_bytes *process, stack_id stack,
                         uint64_t change)
{
    uint64_t owned = map_get(&process->live, stack) + change;
    if ((int64_t)owned < 0) /* its process has ended */
        return;
    if (owned)
        map_put(&process->live, stack, owned);
    else
        map_remove(&process->live, stack);
    change_live(memory, stack, change);
}

static void add_value(struct live_memory *memory, const struct capture *capture,
                      const struct capture_value *value)
{
    struct stack_bytes *stack = &memory->stacks.data[value->stack];
    struct process_bytes *process =
        &memory->processes.data[capture->threads.data[value->thread].process];
    bool is_new = measure_is(capture, value->measure, MEASURE_ALLOCATED);
    if (is_new || measure_is(capture, value->measure, MEASURE_CARRIED)) {
        stack->allocated[0] += is_new ? value->amount : 0;
        stack->allocated[1] += is_new ? value->amount : 0;
        change_owned(memory, process, value->stack, value->amount);
    } else if (measure_is(capture, value->measure, MEASURE_FREED)) {
        change_owned(memory, process, value->stack, -value->amount);
    } else if (measure_is(capture, value->measure, MEASURE_RESIDENT)) {
        stack->touched[0] += value->amount;
        stack->touched[1] += value->amount;
    } else if (measure_is(capture, value->measure, MEASURE_RSS)) {
        process->resident = value->amount;
        process->resident_ns = value->time_ns;
    } else if (measure_is(capture, value->measure, MEASURE_EXITED)) {
        map_for_each(entry, &process->live)
            change_live(memory, (stack_id)entry->key, -entry->value);
        map_deinit(&process->live);
        *process = (struct process_bytes){0};
    }
}

void live_memory_advance(struct live_memory *memory, const struct capture *capture)
{
    while (memory->stacks.size < capture->stacks.size)
        vector_push(&memory->stacks, (struct stack_bytes){0});
    while (memory->processes.size < capture->processes.size)
        vector_push(&memory->processes, (struct process_bytes){0});
    vector_for_each(stack, &memory->stacks)
        stack->allocated[1] = stack->touched[1] = 0;
    cleanup(capture_events_deinit) struct capture_events events = {.capture = capture};
    for (struct capture_value value; capture_next_value(&events, &value);)
        add_value(memory, capture, &value);
}

void live_memory_reset(struct live_memory *memory)
{
    vector_for_each(stack, &memory->stacks)
        stack->allocated[0] = stack->touched[0] = 0;
    memory->peak = memory->live;
    memory->peak_count++;
}

uint64_t live_memory_of(const struct live_memory *memory, stack_id id, enum memory_mode mode,
                        bool is_recent)
{
    if (id >= memory->stacks.size)
        return 0;
    const struct stack_bytes *stack = &memory->stacks.data[id];
    if (mode == MEMORY_ALLOCATED)
        return stack->allocated[is_recent];
    if (mode == MEMORY_TOUCHED)
        return stack->touched[is_recent];
    return mode == MEMORY_PEAK && stack->peak_count == memory->peak_count ? stack->at_peak
                                                                          : stack->live;
}

uint64_t live_memory_resident(const struct live_memory *memory, uint64_t now_ns)
{
    uint64_t sum = 0;
    vector_for_each(process, &memory->processes)
        sum += process->resident_ns + SILENCE_NS > now_ns ? process->resident : 0;
    return sum;
}

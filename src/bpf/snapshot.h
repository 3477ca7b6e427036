/*
 * Takes a snapshot of the current thread. That is on the target's time, so it only copies:
 * registers, the raw Python frames, and the native frames or else the used part of the stack, all
 * of one instant.
 */
#pragma once

#include "abi/walk/budget.h"
#include "bpf/native_frames.h"
#include "bpf/python_frames.h"

enum {
    THREAD_SLOTS = 4096,
    /* Samples leave this much of the ring to events and to new code. */
    RING_RESERVE = 1 << 20,
    RING_WAKE_LEVEL = RING_SIZE / 4,
    /* After an exec, each of this many ticks wakes pyweft until it has found an interpreter. */
    EAGER_TICKS = 32,
    /* After this many failed walks of native frames in a row, only one sample in as many tries. */
    WALK_PATIENCE = 16,
};

/* A slot is shared by threads whose ids collide. That costs a search, and nothing else. */
struct thread_slot {
    uint64_t owner;
    uint64_t failed_walks;
    struct python_hint hint;
    struct budget budget;
};

struct thread_slot thread_slots[THREAD_SLOTS];

abi_inline struct thread_slot *get_thread_slot(uint64_t image, uint32_t tid)
{
    struct thread_slot *thread = &thread_slots[tid & (THREAD_SLOTS - 1)];
    if (thread->owner != image + tid)
        *thread = (struct thread_slot){.owner = image + tid};
    return thread;
}

/* Sends the sample itself, with what is short enough to go along. */
abi_inline bool send_sample(struct scratch *scratch, void *kernel_context)
{
    uint64_t walked = scratch->sample.walked_count, entries = scratch->walk.count;
    abi_opaque(walked);
    abi_opaque(entries);
    if (walked > WALKED_FRAME_LIMIT || entries > WALK_BATCH)
        return false;
    uint64_t words = walked * sizeof(struct stepped_frame) / sizeof(uint64_t);
    long size = 0;
    if (kernel_context)
        size = bpf_get_stack(kernel_context, scratch->sample_data + words,
                             KERNEL_DEPTH_LIMIT * sizeof(uint64_t), 0);
    uint64_t kernel_count = size > 0 ? ((uint64_t)size / sizeof(uint64_t)) & KERNEL_DEPTH_LIMIT : 0;
    words += kernel_count;
    bpf_probe_read_kernel(scratch->sample_data + words, entries * sizeof(struct python_entry),
                          scratch->walk.entries);
    scratch->sample.kernel_count = (uint32_t)kernel_count;
    scratch->sample.late_entries = (uint32_t)entries;
    scratch->sample.registers = scratch->walk.registers;
    scratch->sample.notes = scratch->walk.notes;
    bpf_get_current_comm(scratch->sample.name, sizeof scratch->sample.name);
    return bpf_ringbuf_output(&ring, &scratch->sample,
                              sizeof scratch->sample + words * sizeof(uint64_t) +
                                  entries * sizeof(struct python_entry),
                              scratch->wakeup) == 0;
}

abi_inline struct thread_slot *slot_of_sample(const struct scratch *scratch)
{
    return get_thread_slot(scratch->sample.event.image, scratch->sample.event.tid);
}

abi_inline bool is_worth_walking(const struct thread_slot *thread)
{
    if (settings.unwind_method == UNWIND_FP || settings.unwind_method == UNWIND_DWARF)
        return settings.unwind_method == UNWIND_FP;
    return thread->failed_walks < WALK_PATIENCE || thread->failed_walks % WALK_PATIENCE == 0;
}

/*
 * The first part of a snapshot, which copies nothing. Returns the size of the stack. This and the
 * other parts are global for the same reason as walk_python_frames.
 */
__attribute__((noinline)) uint64_t locate_stack(uint32_t lane)
{
    struct scratch *scratch = get_scratch(lane);
    if (!scratch)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct registers *registers = &scratch->walk.registers;
    struct stack_range *stacks = scratch->sample.stacks;
    /* Before any branch: on each path to here, the verifier searches all the kernel's types. */
    uint64_t main_stack_top = task->mm->start_stack;
    abi_opaque(main_stack_top);
    read_user_registers(task, &scratch->raw, registers);
    scratch->sample.system_call = system_call_of(&scratch->raw);
    stack_ranges(registers->value[REGISTER_SP], registers->thread_pointer, main_stack_top,
                 task->pid == task->tgid, stacks);
    if (!main_stack_top) /* exec has replaced the memory, and not yet the registers */
        registers->known = 0;
    if (!registers->known)
        stacks[0].size = stacks[1].size = 0;
    return stacks[0].size + stacks[1].size;
}

__attribute__((noinline)) int begin_snapshot(uint32_t lane, uint64_t level_limit)
{
    struct scratch *scratch = get_scratch(lane);
    if (!scratch)
        return false;
    struct python_walk *walk = &scratch->walk;
    const struct stack_range *stacks = scratch->sample.stacks;
    scratch->stack_bytes = stacks[0].size + stacks[1].size;
    uint64_t level = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + scratch->stack_bytes;
    if (level > level_limit)
        return false;

    const struct thread_slot *thread = slot_of_sample(scratch);
    scratch->wakeup = level > RING_WAKE_LEVEL ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    scratch->dropped = walk->count = walk->steps = scratch->sample.early_entries = 0;
    scratch->chunk.window.size = scratch->stack.window.size = scratch->sample.walked_count = 0;
    scratch->sample.failed_reads = 0;
    scratch->may_walk = stacks[0].size && is_worth_walking(thread);
    walk->hint = thread->hint;
    if (stacks[0].size) /* if that fails, it is read a page at a time */
        window_fill(&scratch->stack.window, STACK_ROOM, stacks[0].start,
                    stacks[0].size < STACK_ROOM ? stacks[0].size : STACK_ROOM);
    return true;
}

/* After the Python frames. False if some of the snapshot did not fit in the ring. */
__attribute__((noinline)) int send_stack(uint32_t lane)
{
    struct scratch *scratch = get_scratch(lane);
    if (!scratch)
        return false;
    const struct stack_range *stacks = scratch->sample.stacks;
    if (scratch->may_walk)
        walk_native_frames(scratch);
    if (!send_window(scratch, &stacks[0]))
        send_memory(scratch, SLOT_STACK, stacks[0].start, stacks[0].size);
    send_memory(scratch, SLOT_STACK + 1, stacks[1].start, stacks[1].size);

    struct thread_slot *thread = slot_of_sample(scratch);
    uint64_t work = scratch->walk.steps + scratch->sample.walked_count / 2;
    thread->hint = scratch->walk.hint;
    thread->failed_walks = scratch->sample.walked_count ? 0 : thread->failed_walks + 1;
    scratch->stride = budget_stride(scratch->stack_bytes, work, settings.period_ns);
    thread->budget.has_been_deep |= scratch->stride - 1;
    return !scratch->dropped;
}

/*
 * The caller has filled in the event and located the stack. `kernel_context` is the program's own
 * if kernel frames are wanted. False if the snapshot would fill the ring beyond `level_limit`.
 */
abi_inline bool take_snapshot(struct scratch *scratch, void *kernel_context,
                              struct followed_process *followed, uint64_t level_limit)
{
    if (!begin_snapshot(lane_of(scratch), level_limit))
        return false;
    if (!walk_python_frames(lane_of(scratch)) && scratch->sample.event.kind == RING_SAMPLE &&
        followed->ticks++ < EAGER_TICKS)
        scratch->wakeup = BPF_RB_FORCE_WAKEUP;
    return send_stack(lane_of(scratch)) && send_sample(scratch, kernel_context);
}

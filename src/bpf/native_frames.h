/* What the walk along native frames needs in the kernel. */
#pragma once

#include <asm/unistd.h>

#include "abi/walk/frame_walk.h"
#include "bpf/scratch.h"

/* pyweft writes to it through a mapping. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, STEP_TABLE_SLOTS * sizeof(struct step_slot));
} steps SEC(".maps");

abi_inline struct scratch *scratch_of_native(struct frame_walk *walk)
{
    return (struct scratch *)((char *)walk - offsetof(struct scratch, native));
}

abi_inline bool frame_walk_read(struct frame_walk *walk, uint64_t address, uint64_t *word)
{
    struct window *window = &scratch_of_native(walk)->stack.window;
    if (!window_has_word(window, address) && !window_fill_up(window, STACK_ROOM, address))
        return false;
    *word = *window_at(window, STACK_ROOM, address);
    return true;
}

abi_inline const uint8_t *frame_walk_at_hand(struct frame_walk *walk, uint64_t *start,
                                             uint64_t *size)
{
    const struct window *window = &scratch_of_native(walk)->stack.window;
    *start = window->start;
    *size = window->size;
    return (const uint8_t *)scratch_of_native(walk)->stack.words;
}

/* Global for the same reason as walk_python_frames. */
__attribute__((noinline)) int take_native_frames(uint32_t lane, uint32_t index)
{
    struct scratch *scratch = get_scratch(lane);
    const struct step_slot *table = bpf_map_lookup_elem(&steps, &(uint32_t){0});
    return scratch && table &&
           frame_walk_turn(&scratch->native, table, (struct stepped_frame *)scratch->sample_data,
                           index == 0);
}

static long native_turn(uint32_t index, struct python_walk **walk)
{
    return take_native_frames(lane_of(scratch_of(*walk)), index) ? WALK_GO_ON : WALK_STOP;
}

/* pyweft looks there for the task that runs a coroutine, and for what a futex belongs to. */
abi_inline uint64_t address_to_keep(const struct scratch *scratch)
{
    const struct python_walk *walk = &scratch->walk;
    if (walk->notes.context && walk->resumed_at)
        return walk->resumed_at;
    int32_t call = scratch->sample.system_call;
    bool may_be_futex = call == __NR_futex || call == __NR_restart_syscall;
    return may_be_futex ? walk->registers.value[REGISTER_SP] : 0;
}

/* If the native frames can be walked, cuts down the stack ranges to what is still needed. */
abi_inline void walk_native_frames(struct scratch *scratch)
{
    struct ring_sample *sample = &scratch->sample;
    struct frame_walk *native = &scratch->native;
    uint64_t start = sample->stacks[0].start, end = start + sample->stacks[0].size;
    frame_walk_start(native, &scratch->walk.registers, end, address_to_keep(scratch));
    walk_repeat(&scratch->walk, WALKED_FRAME_LIMIT + 1, native_turn);
    if (!native->is_whole)
        return;
    sample->walked_count = (uint32_t)native->count;
    sample->walked_fp = native->first_fp;
    end = native->copy_end < end ? native->copy_end : end;
    sample->needed_size = end > native->first_sp ? (uint32_t)(end - start) : 0;
    if (settings.unwind_method != UNWIND_CHECK) {
        sample->stacks[0].size = sample->needed_size;
        sample->stacks[1].size = 0;
    }
}

/*
 * The key of a wait that is beginning (see abi/ring.h). Its hash of Python frames is of their
 * addresses of code and instruction only, which takes a fraction of the time of a walk.
 */
#pragma once

#include "bpf/snapshot.h"

enum {
    KEY_TURNS = 64, /* each with one read */
    KEY_RUN = 8,    /* frames that need none, after each read */
    /* What reading the callers costs: the first read fetches a whole chunk of frames. */
    KEY_NS_AT_LEAST = 1000,
    KEY_NS_PER_READ = 150,
};

/* Mixes in the frame that has this head, and moves on to its caller. */
abi_inline void hash_frame(struct scratch *scratch, const uint8_t *head)
{
    const struct python_layout *layout = &scratch->walk.process.layout;
    uint64_t code = head_u64(head, PYTHON_FRAME_HEAD, layout->frame_code);
    /* Before 3.11 the instruction is an int, with other things after it. */
    uint32_t instruction = (uint32_t)head_u64(head, PYTHON_FRAME_HEAD, layout->frame_instruction);
    if (!layout->frame_owner ||
        head[layout->frame_owner % PYTHON_FRAME_HEAD] != OWNED_BY_EVAL_CALL) {
        /* One at a time, since the instruction's address has the code's in it and could cancel it.
         */
        scratch->wait_hash = walk_mix(walk_mix(scratch->wait_hash, code), instruction);
        scratch->walk.outermost = scratch->walk.at.frame;
    }
    scratch->walk.at.frame = head_u64(head, PYTHON_FRAME_HEAD, layout->frame_previous);
}

static long hash_callers_turn(uint32_t index, struct python_walk **argument)
{
    (void)index;
    struct python_walk *walk = *argument;
    if (!walk->at.frame || !read_python_frame(walk, walk->at.frame))
        return WALK_STOP;
    walk->steps++;
    hash_frame(scratch_of(walk), walk->frame_head);
    abi_rolled
    for (int i = 0; i < KEY_RUN; i++) {
        const uint8_t *head = walk_head_at_hand(walk, walk->at.frame);
        if (!head)
            break;
        hash_frame(scratch_of(walk), head);
    }
    return walk->at.frame ? WALK_GO_ON : WALK_STOP;
}

/*
 * The middle part of a key. `state` is the thread's Python state, or 0. Leaves the number of reads
 * that it took in the walk's `steps`. Global for the same reason as walk_python_frames.
 */
__attribute__((noinline)) uint64_t hash_callers(uint64_t image, uint64_t state)
{
    struct scratch *scratch = get_scratch(LANE_ATOMIC);
    if (!scratch)
        return 0;
    struct python_walk *walk = &scratch->walk;
    const struct python_process *python = state ? bpf_map_lookup_elem(&interpreters, &image) : NULL;
    scratch->wait_hash = walk->steps = walk->outermost = 0;
    if (!python)
        return 0;
    const struct python_layout *layout = &python->layout;
    walk->process = *python;
    scratch->chunk.window.size = scratch->stack.window.size = 0;
    walk->at.frame =
        layout->thread_frame
            ? read_user_word(state + layout->thread_frame)
            : read_user_word(read_user_word(state + layout->thread_cframe) + layout->cframe_frame);
    walk_repeat(walk, KEY_TURNS, hash_callers_turn);
    return (uint32_t)scratch->wait_hash | 1;
}

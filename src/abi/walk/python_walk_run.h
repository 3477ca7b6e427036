/*
 * The walker's shortcut along a run of plain frames. See python_walk.h.
 *
 * Under BPF a turn of a loop costs more than a frame's work does. So a turn ends with up to
 * WALK_RUN frames that need no read and no decision: their heads are at hand, and this walk has met
 * their code. Anything else is left as it is, to the next turn.
 */
#pragma once

#include "abi/walk/python_walk_code.h"

enum {
    WALK_RUN = 12,
};

abi_inline bool walk_list_plain_frame(struct python_walk *walk, const uint8_t *head,
                                      struct python_entry *entry)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t address = frame_code_of(head_u64(head, PYTHON_FRAME_HEAD, layout->frame_code));
    const struct walk_memo *code = walk_memo_of(walk, address);
    int64_t position = (int64_t)(head_u64(head, PYTHON_FRAME_HEAD, layout->frame_instruction) -
                                 address - layout->code_bytecode);
    if (!address || code->address != address || position < code->first_traceable ||
        position > code->size)
        return false;
    WALK_NOTE_FRAME(walk);
    *entry = (struct python_entry){code->id, (int32_t)position, PYTHON_FRAME, 0};
    walk->at.depth++;
    walk->outermost = walk->at.frame;
    return true;
}

abi_inline bool walk_pass_plain_frame(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t frame = walk->at.frame;
    if (frame == walk->at.boundary || frame == walk->base_frame)
        return false;
    const uint8_t *head = walk_head_at_hand(walk, frame);
    if (!head)
        return false;

    struct python_entry *entry = &walk->entries[walk->count % WALK_BATCH];
    uint8_t owner = head[layout->frame_owner % PYTHON_FRAME_HEAD];
    if (owner == OWNED_BY_EVAL_CALL && !layout->thread_cframe)
        *entry = (struct python_entry){frame, 0, PYTHON_MARKER, 0};
    else if (owner != OWNED_BY_THREAD || !walk_list_plain_frame(walk, head, entry))
        return false;
    walk->after_marker = owner != OWNED_BY_THREAD;
    walk->at.frame = head_u64(head, PYTHON_FRAME_HEAD, layout->frame_previous);
    walk->count++;
    walk->steps++;
    return true;
}

abi_inline bool walk_pass_plain_frames(struct python_walk *walk)
{
    abi_rolled
    for (uint64_t i = 0; i < WALK_RUN; i++) {
        if (!walk_pass_plain_frame(walk))
            return false;
    }
    return true;
}

WALK_APART(walk_pass_plain_frames)

/* A walk has always taken more steps than it is deep. */
abi_inline void walk_run(struct python_walk *walk, uint64_t depth_limit)
{
    if (walk->process.layout.frame_owner && !walk->in_generator &&
        walk->steps < depth_limit - WALK_RUN)
        walk_pass_plain_frames_apart(walk);
}

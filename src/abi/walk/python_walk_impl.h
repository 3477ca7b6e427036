/* The walker's way along a chain of frames, and its entry point. See python_walk.h. */
#pragma once

#include "abi/walk/python_walk_cframes.h"
#include "abi/walk/python_walk_notes.h"
#include "abi/walk/python_walk_run.h"
#include "abi/walk/python_walk_states.h"

/* The includer may have a quicker way to the head of the next frame in a chain. */
#ifndef WALK_READ_FRAME
#define WALK_READ_FRAME(walk, address) READ_HEAD(walk, frame_head, address)
#endif

enum {
    /* Bounds the time that a cyclic chain takes. A deeper stack loses its root. */
    WALK_STEP_LIMIT = 1 << 18,
    /* Past the leaf's share, the walk only counts, and then goes back for the outermost frames. */
    WALK_CHECKPOINT = 256,
    WALK_LEAF_DEPTH = PYTHON_DEPTH_LIMIT - 2 * WALK_CHECKPOINT,
    /* The most between two turns along a chain: three and a run, and three around each chain. */
    WALK_TURN_ENTRIES = 3 + WALK_RUN + 3 * PYTHON_STATE_LIMIT,
};

enum walk_mode {
    WALK_LEAF,
    WALK_SKIPPING,
    WALK_ROOT,
};

abi_inline void walk_emit(struct python_walk *walk, enum python_entry_kind kind, uint64_t value,
                          int32_t position, uint16_t flags)
{
    if (kind == PYTHON_MARKER && walk->in_generator)
        walk->resumed_at = value;
    if (walk->mode == WALK_SKIPPING)
        return;
    struct python_entry *entry = &walk->entries[walk->count++ & (WALK_BATCH - 1)];
    entry->value = value;
    entry->position = position;
    entry->kind = kind;
    entry->flags = flags;
}

/* Where the frame whose head was read last is in its code, in bytes. */
abi_inline int64_t walk_frame_position(struct python_walk *walk, const struct walk_memo *code)
{
    const struct python_layout *layout = &walk->process.layout;
    if (!layout->code_bytecode)
        return (int64_t)HEAD_I32(walk, frame_head, frame_instruction) *
               (layout->minor < 10 ? 1 : 2);

    uint64_t bytecode = code->address + layout->code_bytecode;
    if (layout->frame_tlbc_index) {
        /* Each thread has its own copy of the bytecode; the array begins with its length. */
        uint64_t index = (uint32_t)HEAD_I32(walk, frame_head, frame_tlbc_index);
        if (index && walk_read_word(walk, code->tlbc + 8 * (1 + index)))
            bytecode = walk->word;
    }
    int64_t position = (int64_t)(HEAD_U64(walk, frame_head, frame_instruction) - bytecode);
    return position >= -2 && position <= code->size ? position : PYTHON_POSITION_UNKNOWN;
}

abi_inline bool walk_identify_frame_code(struct python_walk *walk)
{
    return walk_identify_code(walk, walk_frame_code(walk));
}

WALK_APART(walk_identify_frame_code)

/* Lists the frame whose head was read last. False if it is not a frame. */
abi_inline bool walk_list_frame(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t address = walk_frame_code(walk);
    const struct walk_memo *code = walk_memo_of(walk, address);
    if (!address || (code->address != address && !walk_identify_frame_code_apart(walk)))
        return false;

    int64_t position = walk_frame_position(walk, code);
    uint16_t flags = 0;
    if (!layout->frame_owner) {
        if (HEAD_U8(walk, frame_head, frame_state) != layout->frame_state_executing)
            flags = PYTHON_IDLE;
    } else if (position == PYTHON_POSITION_UNKNOWN) {
        /* Only a move to another thread's bytecode takes two stores. */
        if (!layout->frame_tlbc_index)
            return false;
    } else if (position < code->first_traceable &&
               HEAD_U8(walk, frame_head, frame_owner) != OWNED_BY_GENERATOR) {
        return true; /* CPython hides it too: not started yet, or the shim under an __init__ */
    } else if (walk->at.depth == 1 && position >= 0 &&
               walk_read_word(walk, HEAD_U64(walk, frame_head, frame_instruction))) {
        flags = (uint16_t)(walk->word << PYTHON_OPCODE_SHIFT);
    }
    WALK_NOTE_FRAME(walk);
    walk_emit(walk, PYTHON_FRAME, code->id, (int32_t)position, flags);
    return true;
}

/* At the root. A walk that has only been counting goes back for the outermost frames. */
abi_inline long walk_finish(struct python_walk *walk)
{
    walk->finished = walk->mode != WALK_SKIPPING;
    if (walk->finished)
        return WALK_STOP;
    walk->mode = WALK_ROOT;
    walk->at = walk->checkpoints[0];
    if (walk->at.depth > WALK_LEAF_DEPTH)
        walk_emit(walk, PYTHON_CUT, walk->at.depth - WALK_LEAF_DEPTH, 0, 0);
    return WALK_GO_ON;
}

/* The chain does not go on as it must. Only a CFrame knows where to take it up again. */
abi_inline long walk_broken(struct python_walk *walk)
{
    walk_emit(walk, PYTHON_BROKEN, 0, 0, 0);
    walk->at.frame = walk->at.boundary;
    walk->after_marker = true;
    return walk->at.cframe ? WALK_GO_ON : walk_finish(walk);
}

abi_inline void walk_count_frame(struct python_walk *walk)
{
    if (walk->mode != WALK_ROOT && walk->at.depth >= WALK_LEAF_DEPTH &&
        walk->at.depth % WALK_CHECKPOINT == 0) {
        walk->checkpoints[0] = walk->mode == WALK_LEAF ? walk->at : walk->checkpoints[1];
        walk->checkpoints[1] = walk->at;
        walk->mode = WALK_SKIPPING;
    }
    walk->at.depth++;
}

static long walk_frame_turn(uint32_t index, struct python_walk **argument)
{
    (void)index;
    struct python_walk *walk = *argument;
    const struct python_layout *layout = &walk->process.layout;
    uint64_t frame = walk->at.frame;
    walk->steps++;
    if (walk->count > WALK_BATCH - WALK_TURN_ENTRIES) {
        walk_deliver(walk);
        walk->count = 0;
    }

    if (walk->at.cframe && frame == walk->at.boundary) {
        if (layout->minor == 12 && !walk->after_marker)
            walk_emit(walk, PYTHON_BROKEN, 0, 0, 0);
        walk_emit(walk, PYTHON_MARKER, walk->at.cframe, 0, 0);
        return walk_enter_cframe(walk, walk->at.outer_cframe) ? WALK_GO_ON : walk_broken(walk);
    }
    if (!frame || frame == walk->base_frame) {
        if (walk->at.cframe || (!frame && layout->minor >= 13 && !walk->after_marker))
            return walk_broken(walk);
        return walk_finish(walk);
    }
    if (!WALK_READ_FRAME(walk, frame))
        return walk_broken(walk);

    walk->after_marker =
        layout->frame_owner && HEAD_U8(walk, frame_head, frame_owner) == OWNED_BY_EVAL_CALL;
    if (walk->after_marker) {
        if (!layout->thread_cframe)
            walk_emit(walk, PYTHON_MARKER, frame, 0, 0);
    } else {
        walk_count_frame(walk);
        if (walk->mode != WALK_SKIPPING && !walk_list_frame(walk))
            return walk_broken(walk);
        walk->outermost = frame;
        walk->in_generator =
            layout->frame_owner && HEAD_U8(walk, frame_head, frame_owner) == OWNED_BY_GENERATOR;
    }
    walk->at.frame = HEAD_U64(walk, frame_head, frame_previous);
    walk_run(walk, WALK_LEAF_DEPTH);
    return WALK_GO_ON;
}

/* Stands at the innermost frame of the state whose head was read last. */
abi_inline bool walk_start_chain(struct python_walk *walk, uint64_t state)
{
    const struct python_layout *layout = &walk->process.layout;
    walk->root_cframe = state + layout->thread_root_cframe;
    walk->base_frame =
        layout->thread_base_frame ? HEAD_U64(walk, thread_head, thread_base_frame) : 0;
    walk->at.depth = walk->at.cframe = walk->at.boundary = walk->outermost = 0;
    walk->finished = false;
    walk->after_marker = true;
    if (layout->thread_frame) {
        walk->at.frame = HEAD_U64(walk, thread_head, thread_frame);
        return true;
    }
    return walk_start_at_cframe_apart(walk);
}

abi_inline bool walk_chain(struct python_walk *walk)
{
    walk_repeat(walk, WALK_STEP_LIMIT, walk_frame_turn);
    return walk->finished;
}

WALK_APART(walk_chain)

/* Lists the frames of `walk->state`. False if that cannot be read. */
abi_inline bool walk_list_state(struct python_walk *walk)
{
    uint64_t tagged = walk->state;
    uint64_t state = tagged & ~(uint64_t)WALK_STATE_BORROWED;
    bool was_hinted = walk->steps == 0; /* so its head has just been read */
    if (!was_hinted && !READ_HEAD(walk, thread_head, state))
        return false;

    int32_t gil_tag = 0;
    uint16_t flags = (tagged != state ? PYTHON_BORROWED : 0) |
                     (walk_holds_gil(walk, state, &gil_tag) ? PYTHON_HOLDS_GIL : 0);
    uint64_t cframe =
        walk->process.layout.thread_cframe ? HEAD_U64(walk, thread_head, thread_cframe) : 0;
    walk_take_notes(walk, state, flags);
    walk->mode = WALK_LEAF;
    walk_emit(walk, PYTHON_BEGIN, cframe, gil_tag, flags);
    if (!walk_start_chain(walk, state) || !walk_chain_apart(walk)) {
        bool is_too_deep = walk->mode != WALK_LEAF;
        walk->mode = WALK_ROOT;
        walk_emit(walk, is_too_deep ? PYTHON_CUT : PYTHON_BROKEN, 0, 0, 0);
    }
    walk_emit(walk, PYTHON_END, walk->outermost, 0, 0);
    return true;
}

WALK_APART(walk_list_state)

/* Walks the thread that `walk->registers` describes. Its last entries stay in `walk->entries`. */
abi_inline void python_walk(struct python_walk *walk)
{
    walk->steps = walk->count = walk->resumed_at = walk->in_generator = 0;
    walk->notes = (struct python_notes){0};
    for (int i = 0; i < WALK_MEMO; i++)
        walk->memo[i].address = 0;
    walk_find_states(walk);
    abi_rolled
    for (uint64_t i = 0; i < PYTHON_STATE_LIMIT && i < walk->state_count; i++) {
        walk->state = walk->states[i];
        walk_list_state_apart(walk);
    }
}

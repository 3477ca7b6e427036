/*
 * The walk along native frames that spares copying a stack. It compiles into the BPF program, and
 * into the unit tests.
 *
 * It takes no frame pointer on trust. Each code address has a step, which pyweft has worked out
 * from the unwind tables, and at an address that has none the walk fails and the stack is copied
 * after all. The innermost address is exempt, as there are too many of those: the walk then starts
 * at the frame record that FP points to, and the stack is copied up to there. So a leaf, a prologue
 * or an epilogue is unwound by the tables, and loses no caller.
 *
 * The includer defines the functions that are only declared here.
 */
#pragma once

#include "abi/walk/frame_step.h"

enum {
    FRAME_WALK_RUN = 48,
    FRAME_WALK_AT_HAND = 16384,
};

abi_inline bool frame_walk_read(struct frame_walk *walk, uint64_t address, uint64_t *word);

/* Some of the stack that needs no read. Only its first FRAME_WALK_AT_HAND bytes are used. */
abi_inline const uint8_t *frame_walk_at_hand(struct frame_walk *walk, uint64_t *start,
                                             uint64_t *size);

/* `keep` is 0, or an address whose frame has to be copied along with KEPT_ABOVE more bytes. */
abi_inline void frame_walk_start(struct frame_walk *walk, const struct registers *registers,
                                 uint64_t stack_end, uint64_t keep)
{
    walk->at.pc = registers->value[REGISTER_PC];
    walk->at.sp = walk->first_sp = walk->copy_end = registers->value[REGISTER_SP];
    walk->at.fp = walk->first_fp = registers->value[REGISTER_FP];
    walk->stack_end = stack_end;
    walk->keep = keep;
    walk->count = walk->is_whole = 0;
}

/* Saved registers stay in the red zone after an epilogue has popped them. */
abi_inline bool frame_walk_load(struct frame_walk *walk, uint64_t address, uint64_t *word)
{
    return address >= walk->at.sp - STACK_RED_ZONE && address <= walk->stack_end - sizeof *word &&
           frame_walk_read(walk, address, word);
}

abi_inline bool frame_walk_skip_leaf(struct frame_walk *walk)
{
    uint64_t record = walk->at.fp;
    if (record < walk->at.sp || !frame_walk_load(walk, record, &walk->at.fp) ||
        !frame_walk_load(walk, record + sizeof record, &walk->at.pc))
        return false;
    walk->first_fp = walk->at.fp;
    walk->copy_end = record + FRAME_RECORD_SIZE;
    return true;
}

abi_inline bool frame_walk_take(struct frame_walk *walk, struct stepped_frame *frame,
                                frame_step step)
{
    uint64_t cfa = step_cfa(step, walk->at.sp, walk->at.fp);
    *frame = (struct stepped_frame){walk->at.pc, (uint32_t)(cfa - walk->first_sp), step};
    if (walk->keep >= walk->at.sp)
        walk->copy_end = cfa + KEPT_ABOVE;
    if (step_kind(step) == STEP_AT_ROOT) {
        walk->is_whole = true;
        return false;
    }
    if (cfa <= walk->at.sp ||
        (step_fp_slot(step) && !frame_walk_load(walk, cfa - step_fp_slot(step), &walk->at.fp)) ||
        !frame_walk_load(walk, cfa - step_return_slot(step), &walk->at.pc))
        return false;
    walk->at.sp = cfa;
    return true;
}

abi_inline frame_step step_at(const struct step_slot *table, uint64_t address)
{
    uint64_t key = step_key(address);
    return step_find(&table[step_index(key)], key);
}

abi_inline bool step_is(const struct step_slot *table, uint64_t address, frame_step step)
{
    uint64_t key = step_key(address), entry = key << 32 | step;
    const volatile uint64_t *entries = table[step_index(key)].entries;
    /* With no branch, since the verifier would follow both ways through each turn of a run. */
    uint64_t first = entries[0] ^ entry, second = entries[1] ^ entry;
    first |= -first;
    second |= -second;
    abi_opaque(first);
    abi_opaque(second);
    return (int64_t)(first & second) >= 0;
}

/*
 * Under BPF a turn of a loop costs several frames' work. So a turn ends with a run of frames that
 * end in a frame record, as nearly all do, while those are at hand. The step being a constant, the
 * CPU goes on to the next frame while the table's line is fetched.
 */
abi_inline void frame_walk_run(struct frame_walk *walk, const struct step_slot *table,
                               struct stepped_frame *frames)
{
    uint64_t count = walk->count, start, size;
    const uint8_t *copy = frame_walk_at_hand(walk, &start, &size);
    struct frame_place at = walk->at;
    abi_opaque(count);
    if (size > walk->stack_end - start)
        size = walk->stack_end - start;
    if (count > WALKED_FRAME_LIMIT - FRAME_WALK_RUN || walk->keep >= at.sp || at.sp < start ||
        size < FRAME_RECORD_SIZE)
        return;

    frame_step usual = step_make(STEP_FROM_FP, FRAME_RECORD_SIZE, STEP_WORD, FRAME_RECORD_SIZE);
    uint64_t last = start + size - FRAME_RECORD_SIZE, first_sp = walk->first_sp, i = 0;
    abi_rolled
    for (; i < FRAME_WALK_RUN; i++) {
        if (!step_is(table, at.pc - 1, usual) || at.fp < at.sp || at.fp > last)
            break;
        uint64_t offset = (at.fp - start) & (FRAME_WALK_AT_HAND - STEP_WORD);
        const uint64_t *record = (const uint64_t *)(copy + offset);
        if (start + offset != at.fp)
            break;
        at.sp = at.fp + FRAME_RECORD_SIZE;
        frames[count + i] = (struct stepped_frame){at.pc, (uint32_t)(at.sp - first_sp), usual};
        at.fp = record[0];
        at.pc = record[1];
    }
    walk->at = at;
    walk->count += i;
}

/* Adds to `frames` and goes outwards. False at the end, or on failure. */
abi_inline bool frame_walk_turn(struct frame_walk *walk, const struct step_slot *table,
                                struct stepped_frame *frames, bool is_first)
{
    frame_step step = step_at(table, is_first ? walk->at.pc : walk->at.pc - 1);
    if (step_kind(step) == STEP_NONE)
        return is_first && frame_walk_skip_leaf(walk);
    uint64_t count = walk->count;
    abi_opaque(count);
    /* A frame record does not tell the caller's SP on every architecture. */
    if (count >= WALKED_FRAME_LIMIT || (!is_first && !count && step_kind(step) != STEP_FROM_FP))
        return false;
    walk->count = count + 1;
    if (!frame_walk_take(walk, &frames[count], step))
        return false;
    frame_walk_run(walk, table, frames);
    return true;
}

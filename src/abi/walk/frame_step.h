/* An unwind rule in 32 bits, the table of those that the kernel has, and what a walk by them
 * yields. */
#pragma once

#include "abi/machine.h"

enum step_kind {
    STEP_NONE,
    STEP_AT_ROOT, /* there is no caller */
    STEP_FROM_FP, /* CFA = FP + size */
    STEP_FROM_SP, /* CFA = SP + size */
};

/*
 * From the low end: 2 bits of kind, and in words, 8 bits each for how far below the CFA the return
 * address and the caller's FP are saved, and 14 for the size. An FP slot of 0 leaves FP as it is.
 */
typedef uint32_t frame_step;

enum {
    STEP_WORD = sizeof(uint64_t),
    STEP_SLOT_LIMIT = STEP_WORD << 8,
    STEP_SIZE_LIMIT = STEP_WORD << 14,
    FRAME_RECORD_SIZE = 2 * STEP_WORD, /* the caller's FP, and then the return address */

    STEP_DISPUTED = 1 << 2, /* of kind STEP_NONE: different code has been at its address */

    STEP_TABLE_SLOTS = 8192,
    WALKED_FRAME_LIMIT = 320,
    KEPT_ABOVE = 1024, /* as far as pyweft looks for a task, or for a lock */
};

/* 0 if it cannot be put that way. */
abi_inline frame_step step_make(enum step_kind kind, uint64_t size, uint64_t return_slot,
                                uint64_t fp_slot)
{
    if ((size | return_slot | fp_slot) % STEP_WORD || size >= STEP_SIZE_LIMIT || !return_slot ||
        return_slot >= STEP_SLOT_LIMIT || fp_slot >= STEP_SLOT_LIMIT)
        return 0;
    return (frame_step)(kind | return_slot / STEP_WORD << 2 | fp_slot / STEP_WORD << 10 |
                        size / STEP_WORD << 18);
}

abi_inline enum step_kind step_kind(frame_step step)
{
    return step & 3;
}

abi_inline uint64_t step_return_slot(frame_step step)
{
    return (uint64_t)(step >> 2 & 0xff) * STEP_WORD;
}

abi_inline uint64_t step_fp_slot(frame_step step)
{
    return (uint64_t)(step >> 10 & 0xff) * STEP_WORD;
}

abi_inline uint64_t step_cfa(frame_step step, uint64_t sp, uint64_t fp)
{
    return (step_kind(step) == STEP_FROM_FP ? fp : sp) + (uint64_t)(step >> 18) * STEP_WORD;
}

/*
 * Two entries, each the low half of a key above a step, so that one store changes it. Keys are of
 * addresses alone, which lets forked processes share them; pyweft checks each step that was taken.
 */
struct step_slot {
    uint64_t entries[2];
};

abi_inline uint64_t step_key(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15ull; /* 2^64 over the golden ratio */
}

abi_inline uint32_t step_index(uint64_t key)
{
    return (uint32_t)(key >> 48) % STEP_TABLE_SLOTS;
}

abi_inline frame_step step_find(const struct step_slot *slot, uint64_t key)
{
    const volatile uint64_t *entries = slot->entries;
    uint64_t entry = entries[0];
    if (entry >> 32 != (uint32_t)key)
        entry = entries[1];
    return entry >> 32 == (uint32_t)key ? (frame_step)entry : 0;
}

struct stepped_frame {
    uint64_t pc;
    uint32_t cfa; /* above the thread's SP */
    frame_step step;
};

struct frame_place {
    uint64_t pc, sp, fp;
};

/* See frame_walk.h. */
struct frame_walk {
    struct frame_place at;
    uint64_t first_sp, stack_end, keep;

    uint64_t is_whole; /* it has reached the root; if not, the rest means nothing */
    uint64_t copy_end; /* the stack is still needed up to here */
    uint64_t first_fp; /* in the first frame */
    uint64_t count;
};

enum unwind_method {
    UNWIND_AUTO,  /* the kernel walks the stacks in which most frames keep a frame pointer */
    UNWIND_FP,    /* it tries every stack, and frame pointers are trusted where there is no table */
    UNWIND_DWARF, /* every stack is copied, and no frame pointer is followed on a guess */
    UNWIND_CHECK, /* as UNWIND_AUTO, but a walked stack is copied too, and the two are compared */
};

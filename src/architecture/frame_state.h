#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Registers have DWARF's numbers, but for a link register that is not a general one. */
enum {
    SLOT_LINK = 32,
    SLOT_COUNT,
};

enum {
    ARM_THUMB_STATE = 1 << 5 /* in the status register */
};

/* The registers of one frame. */
struct frame_state {
    uint64_t pc;
    uint64_t value[SLOT_COUNT];
    uint64_t known; /* a bit for each of `value` */
    bool is_thumb;
    bool is_interrupted; /* `pc` is the next instruction to run, and not a return address */
};

static inline bool frame_state_has(const struct frame_state *state, uint64_t slot)
{
    return slot < SLOT_COUNT && (state->known >> slot & 1);
}

static inline void frame_state_set(struct frame_state *state, unsigned slot, uint64_t value)
{
    state->value[slot] = value;
    state->known |= UINT64_C(1) << slot;
}

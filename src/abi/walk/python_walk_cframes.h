/*
 * The walker's handling of CFrames, which 3.11 and 3.12 have. See python_walk.h.
 *
 * In those versions compilers reorder the stores that link a frame in, so for a few instructions
 * the chain is broken: up to 3% of the time in generator code. The link that is not in memory yet
 * is then in a register, and the walker takes it from there.
 */
#pragma once

#include "abi/walk/python_walk_code.h"

enum {
    /* No build seen fills its CFrame later than 170 bytes into the eval function. */
    WALK_PROLOGUE_SIZE = 256,
    WALK_PROBE_LIMIT = 256, /* frames; a chain that holds for so long is taken to be sound */
    WALK_GLANCE = 4,        /* the same, for the check that every walk makes */
    WALK_SCAN_WORDS = 1024,
    WALK_SPILL_WORDS = 32,
    WALK_GENERAL_REGISTERS = GENERAL_REGISTER_COUNT,
};

/* Makes `cframe` the current one, and finds where its frames end. */
abi_inline bool walk_enter_cframe(struct python_walk *walk, uint64_t cframe)
{
    const struct python_layout *layout = &walk->process.layout;
    walk->at.cframe = walk->at.boundary = 0;
    if (cframe == walk->root_cframe)
        return true;
    if (!walk_read_word(walk, cframe + layout->cframe_previous))
        return false;
    walk->at.outer_cframe = walk->word;
    if (!walk_read_word(walk, walk->at.outer_cframe + layout->cframe_frame))
        return false;
    walk->at.boundary = walk->word;
    walk->at.cframe = cframe;
    return true;
}

abi_inline bool walk_stand_at_cframe(struct python_walk *walk, uint64_t cframe)
{
    if (!walk_read_word(walk, cframe + walk->process.layout.cframe_frame))
        return false;
    walk->at.frame = walk->word;
    return walk_enter_cframe(walk, cframe);
}

/* Reads the head of what may be a frame. A frame's instruction lies inside its code object. */
abi_inline bool walk_is_frame(struct python_walk *walk, uint64_t address)
{
    return READ_HEAD(walk, frame_head, address) &&
           HEAD_U64(walk, frame_head, frame_instruction) - walk_frame_code(walk) - 1 <
               PYTHON_SPAN_LIMIT;
}

/* Whether `address` looks like a CFrame further out than `inner`. */
abi_inline bool walk_is_outer_cframe(struct python_walk *walk, uint64_t address)
{
    const struct python_layout *layout = &walk->process.layout;
    return address - walk->inner - 1 < STACK_COPY_LIMIT &&
           walk_read_word(walk, address + layout->cframe_previous) &&
           (walk->word == walk->root_cframe || walk->word - address - 1 < STACK_COPY_LIMIT) &&
           walk_read_word(walk, address + layout->cframe_frame) && walk_is_frame(walk, walk->word);
}

/* Whether the frame whose head was read last can be the outermost of an eval call. */
abi_inline bool walk_ends_group(struct python_walk *walk)
{
    return walk->process.layout.minor < 12 ||
           HEAD_U8(walk, frame_head, frame_owner) == OWNED_BY_EVAL_CALL;
}

static long walk_probe_turn(uint32_t index, struct python_walk **argument)
{
    struct python_walk *walk = *argument;
    if (walk->probe == walk->at.boundary) {
        walk->probe_length = walk_ends_group(walk) ? walk->probe_length : 0;
        return WALK_STOP;
    }
    if (!walk_is_frame(walk, walk->probe)) {
        walk->probe_length = 0;
        return WALK_STOP;
    }
    walk->probe = HEAD_U64(walk, frame_head, frame_previous);
    walk->probe_length = index + 1;
    return WALK_GO_ON;
}

/* `probe_length` comes in as the limit. */
abi_inline bool walk_run_probe(struct python_walk *walk)
{
    uint32_t limit = (uint32_t)walk->probe_length;
    walk->probe_length = 0;
    walk_repeat(walk, limit, walk_probe_turn);
    return true;
}

WALK_APART(walk_run_probe)

/* How many frames lead from `frame` to the boundary, up to `limit`; 0 if they lead elsewhere. */
abi_inline uint64_t walk_probe(struct python_walk *walk, uint64_t frame, uint32_t limit)
{
    walk->probe = frame;
    walk->probe_length = limit;
    walk_run_probe_apart(walk);
    return walk->probe_length;
}

/* The root CFrame is the outermost, though it is not on the stack. */
abi_inline bool walk_is_nearer(struct python_walk *walk, uint64_t cframe, uint64_t other)
{
    return cframe != walk->root_cframe && (other == walk->root_cframe || cframe < other);
}

/* Finds the nearest outer CFrame that a register points at. */
static long walk_cframe_register_turn(uint32_t index, struct python_walk **argument)
{
    struct python_walk *walk = *argument;
    uint64_t value = walk->registers.value[index % WALK_GENERAL_REGISTERS];
    if ((!walk->best || walk_is_nearer(walk, value, walk->best)) &&
        (value == walk->root_cframe || walk_is_outer_cframe(walk, value)))
        walk->best = value;
    return WALK_GO_ON;
}

/* Finds the nearest sound CFrame on the stack above `inner`. */
static long walk_cframe_scan_turn(uint32_t index, struct python_walk **argument)
{
    struct python_walk *walk = *argument;
    uint64_t address = walk->inner + sizeof(uint64_t) * (index + 1);
    if (!walk_is_outer_cframe(walk, address) || !walk_stand_at_cframe(walk, address) ||
        !walk_probe(walk, walk->at.frame, WALK_PROBE_LIMIT))
        return WALK_GO_ON;
    /* Any frame leads to the end of the chain, so a pointer to a zero would pass for the link. */
    uint64_t outer = walk->at.outer_cframe;
    if (outer != walk->root_cframe && !walk_is_outer_cframe(walk, outer))
        return WALK_GO_ON;
    walk->best = address;
    return WALK_STOP;
}

/* Finds the innermost frame of the current CFrame that a register points at, or else a spill. */
static long walk_frame_register_turn(uint32_t index, struct python_walk **argument)
{
    struct python_walk *walk = *argument;
    uint64_t value = walk->registers.value[index % WALK_GENERAL_REGISTERS];
    if (index >= WALK_GENERAL_REGISTERS) {
        uint64_t slot =
            walk->registers.value[REGISTER_SP] + sizeof value * (index - WALK_GENERAL_REGISTERS);
        if ((index == WALK_GENERAL_REGISTERS && walk->best) || slot >= walk->at.cframe ||
            !walk_read_word(walk, slot))
            return WALK_STOP;
        value = walk->word;
    }
    if (walk_probe(walk, value, WALK_PROBE_LIMIT) > walk->best_length) {
        walk->best = value;
        walk->best_length = walk->probe_length;
    }
    return WALK_GO_ON;
}

/*
 * The eval function publishes its CFrame before filling it, so it may hold what an earlier call
 * left on the stack, which may even look sound. The true stack then starts at the next CFrame out.
 */
abi_inline bool walk_start_in_prologue(struct python_walk *walk, uint64_t cframe)
{
    walk->inner = cframe;
    walk_repeat(walk, WALK_GENERAL_REGISTERS, walk_cframe_register_turn);
    /* After those stores, a register may just happen to point at one that is further out. */
    if (walk_stand_at_cframe(walk, cframe) && walk_probe(walk, walk->at.frame, WALK_PROBE_LIMIT) &&
        (!walk->best || walk_is_nearer(walk, walk->at.outer_cframe, walk->best)))
        return true;
    if (!walk->best) /* the link is in a vector register, or spilled */
        walk_repeat(walk, WALK_SCAN_WORDS, walk_cframe_scan_turn);
    return walk_stand_at_cframe(walk, walk->best ? walk->best : cframe);
}

/* Stands at the innermost frame of the state whose head was read last. */
abi_inline bool walk_start_at_cframe(struct python_walk *walk)
{
    uint64_t cframe = HEAD_U64(walk, thread_head, thread_cframe);
    const struct registers *registers = &walk->registers;
    bool may_repair = registers->known == REGISTERS_ALL &&
                      cframe - registers->value[REGISTER_SP] < TARGET_PAGE_SIZE;
    walk->best = walk->best_length = 0;
    if (may_repair && registers->value[REGISTER_PC] - walk->process.eval < WALK_PROLOGUE_SIZE)
        return walk_start_in_prologue(walk, cframe);
    if (!walk_stand_at_cframe(walk, cframe))
        return false;

    /* An inlined call or generator switch can make a frame current while it has no link. */
    if (may_repair && !walk_probe(walk, walk->at.frame, WALK_GLANCE)) {
        walk_repeat(walk, WALK_GENERAL_REGISTERS + WALK_SPILL_WORDS, walk_frame_register_turn);
        walk->at.frame = walk->best ? walk->best : walk->at.frame;
    }
    return true;
}

WALK_APART(walk_start_at_cframe)

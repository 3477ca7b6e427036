/*
 * The one walker of Python stacks. It compiles into the BPF program and into pyweft, so it has no
 * recursion, no loop of its own beyond a few turns, and keeps its state in `struct python_walk`.
 * It trusts nothing that it reads.
 *
 * The file that includes python_walk_impl.h defines the functions of python_walk_hooks.h.
 */
#pragma once

#include "abi/machine.h"
#include "abi/python.h"

enum {
    WALK_BATCH = 128, /* entries handed over at a time */
    WALK_MEMO = 8,
    WALK_TAIL = 128,
};

/* Where in the chain the walk stands. */
struct walk_position {
    uint64_t frame;
    uint64_t cframe, outer_cframe; /* 3.11 and 3.12 */
    uint64_t boundary;             /* the first frame that belongs to `outer_cframe` */
    uint64_t depth;
};

/* What one walk has learnt of a code object. */
struct walk_memo {
    uint64_t address, id, tlbc;
    int64_t size, first_traceable; /* in bytes of bytecode */
};

struct python_walk {
    /* Set by the caller. */
    struct python_process process;
    struct registers registers;
    struct python_hint hint; /* and updated */

    uint64_t steps; /* structures visited: a measure of what the walk cost */
    uint64_t count; /* of `entries` */
    struct python_entry entries[WALK_BATCH];
    struct python_notes notes;
    uint64_t resumed_at; /* the outermost marker of a call that runs a generator or coroutine */

    /* The search for thread states. */
    uint64_t interpreter, state, several_interpreters, first_of_interpreter, may_change;
    uint64_t state_count, states[PYTHON_STATE_LIMIT];

    /* The walk of one chain. */
    struct walk_position at, checkpoints[2];
    uint64_t root_cframe, base_frame, outermost, after_marker, in_generator, mode, finished;
    uint64_t inner, probe, probe_length, best, best_length; /* for repairs */
    struct walk_memo memo[WALK_MEMO];
    struct python_code code;

    /* Copies of the target's memory, with room for a word at the last offset. */
    uint64_t word;
    uint64_t copy_start, copy_size; /* of `interpreter_head` */
    uint8_t interpreter_head[PYTHON_INTERPRETER_HEAD + 8];
    uint8_t thread_head[PYTHON_THREAD_HEAD + 8];
    uint8_t frame_head[PYTHON_FRAME_HEAD + 8];
    uint8_t code_head[PYTHON_CODE_HEAD + 8];
    uint8_t object_head[PYTHON_OBJECT_HEAD + 8];
    uint64_t tail[WALK_TAIL / 8];
};

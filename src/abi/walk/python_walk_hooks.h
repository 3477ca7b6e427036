/* What the file that includes python_walk_impl.h has to define. */
#pragma once

#include "abi/walk/python_walk.h"

/* A turn of a loop, in the form that bpf_loop takes. Returns WALK_STOP or WALK_GO_ON. */
typedef long walk_turn(uint32_t index, struct python_walk **walk);
enum {
    WALK_GO_ON,
    WALK_STOP
};

abi_inline void walk_repeat(struct python_walk *walk, uint32_t limit, walk_turn *turn);

abi_inline bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address);

/* The head of the frame at `address` in this architecture's words, or NULL unless that is cheap. */
abi_inline const uint8_t *walk_head_at_hand(struct python_walk *walk, uint64_t address);

/* Takes the `count` entries away. */
abi_inline void walk_deliver(struct python_walk *walk);

abi_inline bool walk_knows_code(struct python_walk *walk, uint64_t id);

/* Copies what `walk->code` points at. It cannot wait: the object may be freed at any time. */
abi_inline void walk_describe_code(struct python_walk *walk);

/*
 * Defines `NAME_apart`, which calls the function NAME of a walk. BPF has its own definition, by
 * which the verifier checks that function once, and not on each path and turn that leads to it.
 */
#ifndef WALK_APART
#define WALK_APART(name)                                                                           \
    abi_inline bool name##_apart(struct python_walk *walk)                                         \
    {                                                                                              \
        return name(walk);                                                                         \
    }
#endif

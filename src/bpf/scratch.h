/* The room in which a CPU puts a snapshot together. A BPF stack has only 512 bytes. */
#pragma once

#include "abi/walk/frame_walk.h"
#include "abi/walk/python_walk_hooks.h"
#include "bpf/common.h"
#include "bpf/window.h"

enum {
    CHUNK_ROOM = 4096,
    STACK_ROOM = FRAME_WALK_AT_HAND,
};

struct scratch {
    struct python_walk walk; /* first, so that the walker's hooks can find the rest */
    struct pt_regs raw;
    uint64_t dropped;       /* some of this sample did not fit in the ring */
    uint64_t stride;        /* what it cost, in ordinary samples; see budget.h */
    uint64_t paid_until_ns; /* this CPU's budget for snapshots of waits and collections */
    uint64_t stack_bytes;   /* before the walk of native frames has cut them down */
    uint64_t wakeup;        /* the flags with which to send the sample */
    uint64_t is_busy;
    volatile uint64_t head_offset; /* see walk_head_at_hand */
    struct {
        uint64_t start, address, end, slot, failed;
    } copy;
    uint64_t wait_hash;
    uint64_t may_walk;
    struct frame_walk native;
    WINDOW(STACK_ROOM) stack;
    struct ring_sample sample;
    union {
        WINDOW(CHUNK_ROOM) chunk; /* of Python frames, while they are walked */
        uint64_t sample_data[2 * WALKED_FRAME_LIMIT + KERNEL_DEPTH_LIMIT + 1 + 2 * WALK_BATCH];
    };
};

_Static_assert(sizeof(struct scratch) <= 32 << 10, "the most that a per-CPU map holds");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, LANE_COUNT);
    __type(key, uint32_t);
    __type(value, struct scratch);
} scratches SEC(".maps");

abi_inline struct scratch *get_scratch(uint32_t lane)
{
    return bpf_map_lookup_elem(&scratches, &lane);
}

/* Once the event of its sample is filled in. */
abi_inline uint32_t lane_of(const struct scratch *scratch)
{
    return scratch->sample.event.lane % LANE_COUNT;
}

abi_inline struct scratch *scratch_of(struct python_walk *walk)
{
    return (struct scratch *)walk;
}

abi_inline void walk_repeat(struct python_walk *walk, uint32_t limit, walk_turn *turn)
{
    bpf_loop(limit, turn, &walk, 0);
}

abi_inline bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    long result = bpf_probe_read_user(to, size, (const void *)address); /* NOLINT */
    scratch_of(walk)->sample.failed_reads |= (uint64_t)result;
    return result == 0;
}

/* Only a global function is verified by itself, and that cannot be given a pointer into a map. */
#undef WALK_APART
#define WALK_APART(name)                                                                           \
    __attribute__((noinline)) int name##_in_lane(uint32_t lane)                                    \
    {                                                                                              \
        struct scratch *scratch = get_scratch(lane);                                               \
        return scratch && name(&scratch->walk);                                                    \
    }                                                                                              \
    abi_inline bool name##_apart(struct python_walk *walk)                                         \
    {                                                                                              \
        return name##_in_lane(lane_of(scratch_of(walk)));                                          \
    }

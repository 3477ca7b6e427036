/* Sends the target's memory ahead of the record that it belongs to. */
#pragma once

#include "abi/walk/python_walk_code.h"
#include "bpf/scratch.h"

enum {
    SMALL_PIECE = 256,
};

abi_inline struct ring_piece *reserve_piece(struct scratch *scratch, uint32_t room, uint64_t slot,
                                            uint64_t offset, uint64_t size)
{
    struct ring_piece *piece = bpf_ringbuf_reserve(&ring, sizeof *piece + room, 0);
    if (!piece) {
        scratch->dropped = true;
        return NULL;
    }
    *piece = (struct ring_piece){RING_PIECE, (uint16_t)slot, scratch->sample.event.lane,
                                 (uint32_t)offset, (uint32_t)size};
    return piece;
}

/* A page that is not resident cannot be read from an interrupt, and arrives as zeros. */
abi_inline bool send_piece(struct scratch *scratch, uint32_t room, uint64_t size)
{
    uint64_t address = scratch->copy.address;
    struct ring_piece *piece =
        reserve_piece(scratch, room, scratch->copy.slot, address - scratch->copy.start, size);
    if (!piece)
        return false;
    if (!walk_read_bounded(&scratch->walk, piece->data, size, room, address))
        scratch->copy.failed = true;
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    return true;
}

static long copy_turn(uint32_t index, struct python_walk **walk)
{
    (void)index;
    struct scratch *scratch = scratch_of(*walk);
    uint64_t left = scratch->copy.end - scratch->copy.address;
    uint64_t size = TARGET_PAGE_SIZE - scratch->copy.address % TARGET_PAGE_SIZE;
    if (size > left)
        size = left;
    if (!size || !(size <= SMALL_PIECE ? send_piece(scratch, SMALL_PIECE, size)
                                       : send_piece(scratch, TARGET_PAGE_SIZE, size)))
        return WALK_STOP;
    scratch->copy.address += size;
    return WALK_GO_ON;
}

/* False if some of it was unreadable. */
abi_inline bool send_memory(struct scratch *scratch, uint64_t slot, uint64_t address, uint64_t size)
{
    scratch->copy.start = scratch->copy.address = address;
    scratch->copy.end = address + size;
    scratch->copy.slot = slot;
    scratch->copy.failed = false;
    if (size)
        walk_repeat(&scratch->walk, STACK_COPY_LIMIT / TARGET_PAGE_SIZE + 1, copy_turn);
    return !scratch->copy.failed;
}

/* Sends the first stack range in one call, if the window holds it. */
abi_inline bool send_window(struct scratch *scratch, const struct stack_range *range)
{
    struct window *window = &scratch->stack.window;
    uint64_t size = range->size;
    abi_opaque(size);
    if (!size || size > STACK_ROOM || window->start != range->start || size > window->size)
        return false;
    struct ring_piece *piece = (struct ring_piece *)window->header;
    *piece =
        (struct ring_piece){RING_PIECE, SLOT_STACK, scratch->sample.event.lane, 0, (uint32_t)size};
    if (bpf_ringbuf_output(&ring, piece, sizeof *piece + size, BPF_RB_NO_WAKEUP) != 0)
        scratch->dropped = true;
    return true;
}

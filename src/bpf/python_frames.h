/* What the walker of Python stacks needs in the kernel. */
#pragma once

#include "bpf/scratch.h"

abi_inline bool read_python_frame(struct python_walk *walk, uint64_t address);
#define WALK_READ_FRAME read_python_frame

#include "abi/walk/python_walk_impl.h"
#include "bpf/pieces.h"

enum {
    CODE_SLOTS = 32768,
    NEIGHBOUR_DISTANCE = 1024, /* between Python frames that are taken to share a chunk */
};

/* The code ids that pyweft has been sent, two to a slot. One that is pushed out is sent again. */
struct code_slot {
    uint64_t ids[2];
};

struct code_slot code_slots[CODE_SLOTS];

/*
 * The frames that mark the calls of the eval function are on the native stack. The offset goes
 * through memory so that the verifier forgets which window it is in, and has one path to follow.
 */
abi_inline const uint8_t *walk_head_at_hand(struct python_walk *walk, uint64_t address)
{
    struct scratch *scratch = scratch_of(walk);
    const struct window *chunk = &scratch->chunk.window, *stack = &scratch->stack.window;
    uint64_t offset;
    if (window_has(chunk, address, walk->process.frame_head)) {
        offset = offsetof(struct scratch, chunk.words) + window_offset(chunk, CHUNK_ROOM, address);
    } else if (window_has(stack, address, walk->process.frame_head)) {
        offset = offsetof(struct scratch, stack.words) + window_offset(stack, STACK_ROOM, address);
    } else {
        return NULL;
    }
    scratch->head_offset = offset;
    offset = scratch->head_offset;
    if (offset > sizeof *scratch - PYTHON_FRAME_HEAD)
        return NULL;
    abi_opaque(offset);
    return (const uint8_t *)scratch + offset;
}

/* From 3.11 a caller's frame mostly lies right below its callee's, and one read fetches many. */
abi_inline bool read_python_frame(struct python_walk *walk, uint64_t address)
{
    struct window *chunk = &scratch_of(walk)->chunk.window;
    const uint8_t *head = walk_head_at_hand(walk, address);
    if (!head) {
        bool is_near = !walk->outermost || walk->outermost - address < NEIGHBOUR_DISTANCE;
        if (!walk->process.layout.frame_owner || !is_near ||
            !window_fill_down(chunk, CHUNK_ROOM, address, walk->process.frame_head))
            return READ_HEAD(walk, frame_head, address);
        head = (const uint8_t *)window_at(chunk, CHUNK_ROOM, address);
    }
    copy_words(walk->frame_head, (const uint64_t *)head, PYTHON_FRAME_HEAD);
    return true;
}

abi_inline void walk_deliver(struct python_walk *walk)
{
    struct scratch *scratch = scratch_of(walk);
    struct ring_piece *piece = reserve_piece(scratch, sizeof walk->entries, SLOT_PYTHON,
                                             scratch->sample.early_entries * sizeof *walk->entries,
                                             walk->count * sizeof *walk->entries);
    if (!piece)
        return;
    bpf_probe_read_kernel(piece->data, sizeof walk->entries, walk->entries);
    bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
    scratch->sample.early_entries += (uint32_t)walk->count;
}

abi_inline struct code_slot *code_slot_of(uint64_t id)
{
    return &code_slots[(id >> 32) & (CODE_SLOTS - 1)];
}

abi_inline bool walk_knows_code(struct python_walk *walk, uint64_t id)
{
    (void)walk;
    const struct code_slot *slot = code_slot_of(id);
    return slot->ids[0] == id || slot->ids[1] == id;
}

abi_inline void walk_describe_code(struct python_walk *walk)
{
    struct scratch *scratch = scratch_of(walk);
    abi_rolled
    for (uint64_t part = 0; part < CODE_PART_COUNT; part++) {
        struct python_span *span = &walk->code.parts[part];
        if (!send_memory(scratch, SLOT_CODE + part, span->address, span->size))
            span->width = 0;
    }
    struct ring_code *record =
        scratch->dropped ? NULL : bpf_ringbuf_reserve(&ring, sizeof *record, 0);
    if (!record) {
        scratch->dropped = true;
        return;
    }
    record->event = scratch->sample.event;
    record->event.kind = RING_CODE;
    record->code = walk->code;
    /* pyweft reads what is missing from the process, while that is still there. */
    bool whole = walk->code.parts[CODE_NAME].width && walk->code.parts[CODE_FILE].width &&
                 walk->code.parts[CODE_LINES].width;
    bpf_ringbuf_submit(record, whole ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);

    struct code_slot *slot = code_slot_of(walk->code.id);
    slot->ids[1] = slot->ids[0];
    slot->ids[0] = walk->code.id;
}

/*
 * False if there is no interpreter to walk. Being global, this is verified once a
 * program, and not once for each path that leads to them.
 */
__attribute__((noinline)) int walk_python_frames(uint32_t lane)
{
    struct scratch *scratch = get_scratch(lane);
    if (!scratch)
        return false;
    struct python_walk *walk = &scratch->walk;
    const struct python_process *python =
        bpf_map_lookup_elem(&interpreters, &scratch->sample.event.image);
    if (!python || !walk->registers.known) {
        walk->notes = (struct python_notes){0};
        return false;
    }
    walk->process = *python;
    if (!python->layout.frame_owner) /* before 3.11, weaving reads all of the stack */
        scratch->may_walk = false;
    python_walk(walk);
    return true;
}

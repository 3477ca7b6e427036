/* One thread at one instant, as any back end delivers it.  */
#pragma once

#include <string.h>

#include "abi/python.h"
#include "abi/walk/frame_step.h"
#include "capture/read/model.h"

struct stack_copy {
    uint64_t start;
    size_t size;
    const uint8_t *data;
};

struct snapshot {
    struct registers registers; /* none are known if there is no native stack to unwind */
    struct stack_copy stacks[2];

    /* The outer frames, if the kernel has walked them. The copy then ends where they begin. */
    const struct stepped_frame *walked;
    size_t walked_count;
    uint64_t walked_fp; /* in the first of them */

    const struct python_entry *python;
    size_t python_count;
    struct python_notes notes;

    const frame_id *kernel; /* innermost first; only the back end can name these */
    size_t kernel_count;
};

/* The copy that holds a word at `address`, or NULL. */
static inline const struct stack_copy *snapshot_stack_at(const struct snapshot *snapshot,
                                                         uint64_t address)
{
    for (const struct stack_copy *copy = snapshot->stacks; copy < snapshot->stacks + 2; copy++) {
        if (copy->size >= sizeof address && address - copy->start <= copy->size - sizeof address)
            return copy;
    }
    return NULL;
}

/* Whether the thread is away from its own stack, as on a fiber's; see stack_ranges. */
static inline bool snapshot_is_switched(const struct snapshot *snapshot)
{
    return snapshot->stacks[1].size;
}

static inline bool snapshot_read(const struct snapshot *snapshot, uint64_t address, uint64_t *word)
{
    const struct stack_copy *copy = snapshot_stack_at(snapshot, address);
    if (copy)
        memcpy(word, copy->data + (address - copy->start), sizeof *word);
    return copy;
}

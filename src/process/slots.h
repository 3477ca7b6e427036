/*
 * Lets a module keep its own state for a thread, a process or the whole recording, without anybody
 * else knowing its fields. The module declares a type, and the state is made when first asked for:
 *
 *     static const struct slot_type ledger_slot = {sizeof(struct ledger), .finish = close_ledger};
 *     struct ledger *ledger = thread_slot(thread, &ledger_slot);
 *
 * The defaults are the safe ones. A state is finished and freed at a pause, so that no later sample
 * stands for paused time, and when the capture is rotated, so that no id of the old capture reaches
 * the new one. Every callback is optional, and `thread` is NULL unless the slot is a thread's.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct capture_copy;
struct thread;

struct slot_type {
    size_t size;
    /* The state starts out zeroed. */
    void (*init)(void *state, struct thread *thread);
    /* Writes what is pending of a thread that ends, or whose recording pauses or ends. */
    void (*finish)(void *state, struct thread *thread, uint64_t now_ns);
    /* Keeps the state through a rotation, by replacing its ids with those of the new capture. */
    void (*rotate)(void *state, struct thread *thread, struct capture_copy *copy);
    void (*deinit)(void *state);

    bool has_no_ids;   /* so it stays through a rotation as it is */
    bool is_permanent; /* pauses and rotations do not free it */
    bool is_derived;   /* from what other slots write, so it is finished after them */
};

/* A zeroed one is empty. A state does not move. */
struct slots {
    VECTOR(struct slot {
        const struct slot_type *type;
        void *state;
    })
    list;
};

/* NULL if nobody has asked for it yet. */
static inline void *slots_find(const struct slots *slots, const struct slot_type *type)
{
    vector_for_each(slot, &slots->list) {
        if (slot->type == type)
            return slot->state;
    }
    return NULL;
}

void *slots_get(struct slots *slots, const struct slot_type *type, struct thread *thread);

enum slot_event {
    SLOTS_ROTATION, /* ends the slots that are not permanent, unless they can be rotated */
    SLOTS_PAUSE,    /* ends all those that are not permanent */
    SLOTS_REMOVAL,  /* ends every slot */
};

/* Finishes the slots that the event ends, unless `now_ns` is 0, and frees them. */
void slots_end(struct slots *slots, enum slot_event event, struct thread *thread, uint64_t now_ns);

void slots_rotate(struct slots *slots, struct thread *thread, struct capture_copy *copy);

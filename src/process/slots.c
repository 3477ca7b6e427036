#include "process/slots.h"

void *slots_get(struct slots *slots, const struct slot_type *type, struct thread *thread)
{
    void *state = slots_find(slots, type);
    if (state)
        return state;
    state = xcalloc(1, type->size);
    vector_push(&slots->list, (struct slot){type, state});
    if (type->init)
        type->init(state, thread);
    return state;
}

static bool ends_at(const struct slot_type *type, enum slot_event event)
{
    return event == SLOTS_REMOVAL ||
           (!type->is_permanent && (event == SLOTS_PAUSE || !(type->rotate || type->has_no_ids)));
}

void slots_end(struct slots *slots, enum slot_event event, struct thread *thread, uint64_t now_ns)
{
    /* By index, because finishing one slot may add another. */
    for (int derived = 0; now_ns && derived < 2; derived++) {
        for (size_t i = 0; i < slots->list.size; i++) {
            struct slot slot = slots->list.data[i];
            if (slot.type->finish && slot.type->is_derived == derived && ends_at(slot.type, event))
                slot.type->finish(slot.state, thread, now_ns);
        }
    }
    size_t kept = 0;
    vector_for_each(slot, &slots->list) {
        if (!ends_at(slot->type, event)) {
            slots->list.data[kept++] = *slot;
            continue;
        }
        if (slot->type->deinit)
            slot->type->deinit(slot->state);
        free(slot->state);
    }
    slots->list.size = kept;
    if (!kept)
        vector_deinit(&slots->list);
}

void slots_rotate(struct slots *slots, struct thread *thread, struct capture_copy *copy)
{
    vector_for_each(slot, &slots->list) {
        if (slot->type->rotate)
            slot->type->rotate(slot->state, thread, copy);
    }
}

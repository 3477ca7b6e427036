#include "sample/python/gil_numbers.h"

#include "capture/gil_number.h"

static void deinit_numbers(void *state)
{
    map_deinit(state);
}

/* `begin` is a PYTHON_BEGIN, whose position tells its GIL; see walk_holds_gil. */
static uint32_t number_of(struct process *process, const struct python_entry *begin)
{
    static const struct slot_type type = {sizeof(struct map), .deinit = deinit_numbers,
                                          .is_permanent = true};
    if (!begin->position)
        return 0;
    struct map *numbers = process_slot(process, &type); /* each plus 1 */
    uint64_t number = map_get(numbers, (uint32_t)begin->position);
    if (!number && numbers->size < GIL_NUMBER_COUNT) {
        number = numbers->size + 1;
        map_put(numbers, (uint32_t)begin->position, number);
    }
    return number ? (uint32_t)number - 1 : 0;
}

uint32_t gil_number_held(struct process *process, const struct snapshot *snapshot)
{
    /* A borrowed state may be running in another thread, so the thread's own comes first. */
    const struct python_entry *held = NULL;
    for (size_t i = 0; i < snapshot->python_count; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        if (entry->kind != PYTHON_BEGIN || !(entry->flags & PYTHON_HOLDS_GIL))
            continue;
        held = entry;
        if (!(entry->flags & PYTHON_BORROWED))
            break;
    }
    return held ? number_of(process, held) : 0;
}

uint32_t gil_number_awaited(struct process *process, const struct snapshot *snapshot,
                            uint64_t address)
{
    for (size_t i = 0; i < snapshot->python_count; i++) {
        const struct python_entry *entry = &snapshot->python[i];
        if (entry->kind == PYTHON_BEGIN && (uint32_t)address - (uint32_t)entry->position <
                                               process->interpreter.process.layout.gil_size)
            return number_of(process, entry);
    }
    return 0;
}

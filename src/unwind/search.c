/*
 * Finds a caller where the tables cannot: in assembly without unwind rules, such as OpenBLAS's
 * kernels, and in a blocked thread, of which /proc gives SP and PC but no frame pointer.
 *
 * A stack is full of dead return addresses, so a word counts only if it follows a call that can
 * have led here, and unwinding from it reaches the thread's root.
 */
#include "unwind/search.h"

#include "unwind/detours.h"

enum {
    /* How far from its start a function of unknown extent may be entered. */
    UNKNOWN_FUNCTION_SIZE = 4096,
};

/* The call that a word returns from. A direct one is to `*target` in `*module`. */
static enum call_kind call_before(const struct search *search, uint64_t return_address,
                                  const struct module **module, uint64_t *target)
{
    return_address = detour_return_address(search->unwinder->space, return_address);
    const struct mapping *mapping = address_space_find(search->unwinder->space, return_address - 1);
    if (!mapping)
        return CALL_NONE;
    *module = mapping->module;
    return arch_call_before(&mapping->module->file, return_address - mapping->bias, target);
}

static enum call_kind call_at_slot(const struct search *search, uint64_t slot)
{
    const struct module *module;
    uint64_t word, target;
    return snapshot_read(search->unwinder->snapshot, slot, &word)
               ? call_before(search, word, &module, &target)
               : CALL_NONE;
}

bool search_has_switched_stack(const struct search *search)
{
    const struct location *location = search->location;
    uint64_t end = location->address + 1, size = MIN(end - location->function, SWITCH_RANGE);
    return location->rule.kind == RULE_NONE && search->frame_count > 1 &&
           arch_switches_stack(&location->module->file, end - size, size);
}

/*
 * An indirect call can have led anywhere. If this function was reached by a tail call, its own
 * return address follows a direct call to another, and looks dead. The search then goes on through
 * the frames of its callers. Addresses after indirect calls have been tried, so those are dead.
 */
void search_note_doubt(const struct search *search, uint64_t from, uint64_t slot)
{
    if (search->location->module->is_anonymous || call_at_slot(search, slot) != CALL_INDIRECT)
        return;
    while (from < slot && call_at_slot(search, from) != CALL_DIRECT)
        from += WORD;
    search->unwinder->stack->frames.data[search->frame_count - 1].may_lack_callers = from < slot;
}

/* A direct call to another function can still lead here by a tail call, but mostly it is dead. */
bool search_can_lead_here(const struct search *search, uint64_t return_address, bool by_tail_call)
{
    const struct location *location = search->location;
    const struct module *module;
    uint64_t target;
    switch (call_before(search, return_address, &module, &target)) {
    case CALL_DIRECT:
        if (by_tail_call || module != location->module)
            return by_tail_call;
        return location->function ? target == location->function
                                  : location->address - target < UNKNOWN_FUNCTION_SIZE;
    case CALL_INDIRECT:
        return true;
    default:
        return false;
    }
}

bool search_try_caller(const struct search *search, struct registers caller)
{
    struct unwinder *unwinder = search->unwinder;
    struct native_stack *stack = unwinder->stack;
    if (unwinder->attempts_left-- <= 0)
        return false;
    vector_last(&stack->frames)->cfa = caller.value[REGISTER_SP];
    if (search->unwind(unwinder, caller, false) == LOSS_NONE)
        return true;
    stack->frames.size = search->frame_count;
    vector_last(&stack->frames)->cfa = vector_last(&stack->frames)->sp;
    return false;
}

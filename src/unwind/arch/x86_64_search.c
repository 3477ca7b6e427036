/* Looks for the slot into which a call has pushed its return address. */
#include "unwind/search.h"

/* No file shows a call in generated code, but frame pointers link its functions. */
static bool links_generated_code(const struct search *search, uint64_t slot,
                                 uint64_t return_address)
{
    const struct mapping *mapping = address_space_find(search->unwinder->space, return_address - 1);
    return mapping && mapping->module->is_anonymous && search->location->module->is_anonymous &&
           (search->registers->known & REGISTER_BIT(REGISTER_FP)) &&
           slot == search->registers->value[REGISTER_FP] + WORD;
}

/* Supposes that the return address is at `slot`. `expected` is for a slot that is no mere guess. */
static bool try_slot(const struct search *search, uint64_t slot, bool expected)
{
    const struct snapshot *snapshot = search->unwinder->snapshot;
    const struct rule *rule = &search->location->rule;
    struct registers caller = *search->registers;
    uint64_t sp = caller.value[REGISTER_SP], return_address;
    if (slot < sp || !snapshot_read(snapshot, slot, &return_address) ||
        !(search_can_lead_here(search, return_address, expected) ||
          links_generated_code(search, slot, return_address)))
        return false;

    if (rule->kind == RULE_SIMPLE) {
        caller.value[rule->cfa_register] = slot + RETURN_SLOT - (uint64_t)(int64_t)rule->cfa_offset;
        caller.known |= REGISTER_BIT(rule->cfa_register);
        return rule_apply(rule, snapshot, &caller) == RULE_APPLIED &&
               search_try_caller(search, caller);
    }
    /* Without a rule, what became of the other registers is known in two cases only. */
    bool has_frame_pointer = caller.known & REGISTER_BIT(REGISTER_FP);
    if (slot != sp)
        caller.known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    if (has_frame_pointer && slot == caller.value[REGISTER_FP] + WORD &&
        snapshot_read(snapshot, slot - WORD, &caller.value[REGISTER_FP]))
        caller.known |= REGISTER_BIT(REGISTER_FP);
    caller.value[REGISTER_SP] = slot + RETURN_SLOT;
    caller.value[REGISTER_PC] = return_address;
    return search_try_caller(search, caller);
}

/* Returns the slot that led to the root, or 0. */
static uint64_t scan(const struct search *search, uint64_t from, uint64_t size)
{
    for (uint64_t slot = from; slot - from < size && search->unwinder->attempts_left > 0 &&
                               snapshot_stack_at(search->unwinder->snapshot, slot);
         slot += WORD) {
        if (try_slot(search, slot, false))
            return slot;
    }
    return 0;
}

static uint64_t locals_size(const struct location *location)
{
    return location->function ? arch_locals_size(&location->module->file, location->function) : 0;
}

/* The rule tells how many registers were pushed, and the prologue how much lies below them. */
static bool search_with_rule(const struct search *search)
{
    int pushed = RETURN_SLOT;
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++)
        pushed = MAX(pushed, -search->location->rule.saved[i]);
    uint64_t lowest = search->registers->value[REGISTER_SP] + (uint64_t)(pushed - RETURN_SLOT);
    uint64_t expected = lowest + locals_size(search->location);
    return try_slot(search, expected, true) ||
           scan(search, MAX(lowest, expected - 4 * WORD), SEARCH_RANGE);
}

static bool search_without_rule(const struct search *search)
{
    const struct registers *registers = search->registers;
    uint64_t sp = registers->value[REGISTER_SP], locals = locals_size(search->location);

    /* Code that moves SP by a varying amount keeps the old one in a register that calls preserve.
     */
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++) {
        int number = arch_saved_registers[i];
        uint64_t old_sp = registers->value[number];
        if (locals && (registers->known & REGISTER_BIT(number)) && old_sp - sp < SEARCH_RANGE &&
            try_slot(search, old_sp + locals, false))
            return true;
    }
    if (locals && try_slot(search, sp + locals, false))
        return true;
    if (try_slot(search, sp, search->frame_count == 1))
        return true;
    uint64_t slot = scan(search, sp + WORD, SEARCH_RANGE);
    if (slot)
        search_note_doubt(search, sp + locals, slot);
    return slot;
}

bool arch_search(const struct search *search)
{
    return search->location->rule.kind == RULE_SIMPLE ? search_with_rule(search)
                                                      : search_without_rule(search);
}

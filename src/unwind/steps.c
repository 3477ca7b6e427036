#include "unwind/steps.h"

frame_step step_of_rule(const struct rule *rule)
{
    if (rule->kind != RULE_SIMPLE)
        return rule->kind == RULE_ROOT ? STEP_AT_ROOT : 0;
    uint64_t return_slot = (uint64_t)-rule->return_offset, fp_slot = 0;
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++) {
        if (arch_saved_registers[i] == REGISTER_FP)
            fp_slot = (uint64_t)-rule->saved[i];
    }
    uint64_t offset = (uint64_t)(int64_t)rule->cfa_offset;
    if (rule->cfa_register != REGISTER_SP && rule->cfa_register != REGISTER_FP)
        return 0;
    return step_make(rule->cfa_register == REGISTER_SP ? STEP_FROM_SP : STEP_FROM_FP, offset,
                     return_slot, fp_slot);
}

frame_step step_by_record(frame_step step)
{
    uint64_t return_slot = step_return_slot(step), fp_slot = step_fp_slot(step);
    return fp_slot == return_slot + STEP_WORD
               ? step_make(STEP_FROM_FP, fp_slot, return_slot, fp_slot)
               : 0;
}

enum rule_result step_apply(frame_step step, const struct snapshot *snapshot,
                            struct registers *registers)
{
    uint64_t has_fp = registers->known & REGISTER_BIT(REGISTER_FP);
    if (step_kind(step) == STEP_FROM_FP && !has_fp)
        return RULE_NEEDS_REGISTER;
    uint64_t pc, fp = registers->value[REGISTER_FP];
    uint64_t cfa = step_cfa(step, registers->value[REGISTER_SP], fp);
    if (!snapshot_read(snapshot, cfa - step_return_slot(step), &pc) ||
        (step_fp_slot(step) && !snapshot_read(snapshot, cfa - step_fp_slot(step), &fp)))
        return RULE_NEEDS_MEMORY;
    registers->value[REGISTER_PC] = code_address(pc);
    registers->value[REGISTER_SP] = cfa;
    registers->value[REGISTER_FP] = fp;
    registers->known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC) |
                       (step_fp_slot(step) ? REGISTER_BIT(REGISTER_FP) : has_fp);
    return RULE_APPLIED;
}

/*
 * Tables may count from SP in a function that keeps a frame pointer, as GCC's do on AArch64. What
 * shows it is that FP points to where they say the caller's FP is saved.
 */
static frame_step best_step(const struct native_frame *frame)
{
    frame_step by_record = step_by_record(frame->step);
    return by_record && frame->fp + step_fp_slot(by_record) == frame->cfa ? by_record : frame->step;
}

static bool keeps_frame_pointer(const struct native_frame *frame)
{
    frame_step step = best_step(frame);
    return step && step == step_by_record(step);
}

/* Whether a walk gets going from the thread's FP, with no step for the innermost address. */
static bool can_skip_leaf(const struct native_stack *stack)
{
    const struct native_frame *frames = stack->frames.data;
    for (size_t i = 0; i + 1 < stack->frames.size && frames[i].fp == frames[0].fp; i++) {
        if (keeps_frame_pointer(&frames[i]))
            return step_kind(best_step(&frames[i + 1])) == STEP_FROM_FP;
    }
    return false;
}

/* A step of 0 takes back one for other code that was at this address. */
static void enter(struct step_slot *table, uint64_t address, frame_step step, bool is_wanted)
{
    uint64_t key = step_key(address);
    struct step_slot *slot = &table[step_index(key)];
    frame_step known = step_find(slot, key);
    if (known == step || known == STEP_DISPUTED || (!known && !is_wanted))
        return;
    volatile uint64_t *entries = slot->entries;
    if (entries[0] >> 32 != (uint32_t)key)
        entries[1] = entries[0];
    entries[0] = key << 32 | step;
}

void steps_teach(struct step_slot table[STEP_TABLE_SLOTS], const struct native_stack *stack,
                 bool always)
{
    const struct native_frame *frames = stack->frames.data;
    size_t count = stack->frames.size, keepers = 0;
    for (size_t i = 0; i < MIN(count, WALKED_FRAME_LIMIT); i++)
        keepers += keeps_frame_pointer(&frames[i]);
    bool is_wanted =
        !stack->loss && count <= WALKED_FRAME_LIMIT && (always || 2 * keepers >= count);
    if (!count || !(is_wanted || stack->is_misled))
        return;
    /* The step may be right for another process, which would teach it again and again. */
    if (stack->is_misled && count > 1) {
        uint64_t address = frames[count - 1].pc - 1, key = step_key(address);
        frame_step known = step_find(&table[step_index(key)], key);
        if (known && known != best_step(&frames[count - 1]))
            enter(table, address, STEP_DISPUTED, true);
    }
    enter(table, frames[0].pc, best_step(frames), stack->is_misled || !can_skip_leaf(stack));
    for (size_t i = 1; i < count; i++)
        enter(table, frames[i].pc - 1, best_step(&frames[i]), is_wanted);
}

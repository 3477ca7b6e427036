#include "unwind/native.h"

#include "unwind/detours.h"
#include "unwind/search.h"
#include "unwind/steps.h"
#include "unwind/without_tables.h"

enum {
    SEARCH_ATTEMPTS = 64,
    SHORTEST_SWITCH = 4, /* bytes that hold one instruction which loads SP */
    /* Each call of the eval function may have JIT code under it. Searches nest, hence the limit. */
    ATTEMPTS_FOR_EVAL = 2,
    ATTEMPTS_GIVEN_LIMIT = 1024,
    /* No more frames fit in a copied stack, unless its unwind tables are forged. */
    FRAME_LIMIT = STACK_COPY_LIMIT / 16,
    /* A signal frame leads downwards only from a stack of its own. More of those are a cycle. */
    DESCENT_LIMIT = 4,
};

/*
 * C libraries end the unwind rules of clone before its system call, as the two threads that return
 * from it have different stacks. The new one has no caller; the old one's is found by search.
 */
static bool starts_thread(const struct location *location, const struct registers *registers)
{
    return arch_is_new_thread(registers) &&
           arch_syscall_before(&location->module->file, location->address);
}

static struct location *find_location(const struct address_space *space, uint64_t pc,
                                      bool interrupted)
{
    /* A call may be its function's last instruction, so a caller is looked up inside the call. */
    uint64_t address = interrupted ? pc : pc - 1;
    const struct mapping *mapping = address_space_find(space, address);
    if (!mapping)
        return NULL;
    struct location *location = location_get(mapping->module, address - mapping->bias);
    /* So may a system call that does not return, such as sigreturn. */
    if (interrupted && location->rule.kind == RULE_NONE &&
        arch_syscall_before(&mapping->module->file, location->address)) {
        struct location *before = location_get(mapping->module, location->address - 1);
        if (before->rule.kind != RULE_NONE)
            return before;
    }
    return location;
}

static enum loss_cause memory_loss(const struct snapshot *snapshot)
{
    return snapshot->stacks[0].size >= STACK_COPY_LIMIT ? LOSS_DEPTH_LIMIT : LOSS_STACK_UNREADABLE;
}

static bool meets_walk(const struct snapshot *snapshot, const struct registers *registers)
{
    return snapshot->walked_count && registers->value[REGISTER_PC] == snapshot->walked->pc &&
           (registers->known & REGISTER_BIT(REGISTER_FP)) &&
           registers->value[REGISTER_FP] == snapshot->walked_fp;
}

/* The kernel's step may have been meant for other code, once at this address or in another process.
 */
static bool fits(const struct unwinder *unwinder, struct location *location,
                 const struct stepped_frame *frame)
{
    const struct snapshot *snapshot = unwinder->snapshot;
    if (frame->step == location->step || frame->step == step_by_record(location->step))
        return true;
    if (!location->module->is_anonymous || frame + 1 == snapshot->walked + snapshot->walked_count)
        return false;
    const struct location *caller = find_location(unwinder->space, frame[1].pc, false);
    if (caller && caller->jit_step == frame->step)
        return true;
    /* A trampoline that was taught by another process, or by this one before it forked or ended. */
    trampoline_examine(unwinder->space, location);
    return !location->is_examined || frame->step == location->step ||
           frame->step == step_by_record(location->step);
}

static enum loss_cause take_walk(struct unwinder *unwinder, uint64_t sp, bool interrupted)
{
    const struct snapshot *snapshot = unwinder->snapshot;
    struct native_stack *stack = unwinder->stack;
    for (size_t i = 0; i < snapshot->walked_count; i++) {
        const struct stepped_frame *walked = &snapshot->walked[i];
        struct location *location = find_location(unwinder->space, walked->pc, interrupted && !i);
        if (!location)
            return LOSS_UNKNOWN_CODE;
        if (!fits(unwinder, location, walked)) {
            vector_push(&stack->frames, (struct native_frame){location, walked->pc, sp, sp,
                                                              .step = location->step});
            return LOSS_STACK_UNREADABLE;
        }
        uint64_t cfa = snapshot->registers.value[REGISTER_SP] + walked->cfa;
        vector_push(&stack->frames,
                    (struct native_frame){location, walked->pc, sp, cfa, .step = walked->step});
        sp = cfa;
    }
    return LOSS_NONE;
}

static enum rule_result apply_without_tables(struct unwinder *unwinder, struct registers *registers,
                                             bool interrupted)
{
    struct native_frame *frame = vector_last(&unwinder->stack->frames);
    if (frame->location->module->is_anonymous)
        frame->step = step_of_generated_code(unwinder, frame->location, registers);
    frame_step step = frame->step;
    if (!step && unwinder->may_guess) {
        /* Code that could not be read, and has called the eval function, may be a trampoline. */
        bool may_be_jit = frame->location->module->is_anonymous &&
                          (frame->location->is_examined || frame == unwinder->stack->frames.data ||
                           !frame[-1].location->in_eval);
        if (may_be_jit && leave_jit_code(unwinder, registers)) {
            unwinder->has_guessed = true;
            return RULE_APPLIED;
        }
        if (!interrupted && unwinder->stack->method != UNWIND_DWARF)
            step = step_by_guess(unwinder, frame->location, registers);
        unwinder->has_guessed |= step != 0;
    }
    return step ? step_apply(step, unwinder->snapshot, registers) : RULE_NEEDS_REGISTER;
}

static void give_attempts(struct unwinder *unwinder, uint64_t eval_sp)
{
    if (eval_sp > unwinder->outermost_eval && unwinder->attempts_given < ATTEMPTS_GIVEN_LIMIT) {
        unwinder->outermost_eval = eval_sp;
        unwinder->attempts_left += ATTEMPTS_FOR_EVAL;
        unwinder->attempts_given += ATTEMPTS_FOR_EVAL;
    }
}

static enum loss_cause unwind_from(struct unwinder *unwinder, struct registers registers,
                                   bool interrupted);

/*
 * For when the last frame appended has no rule, or a rule that needs an unknown register. Looks for
 * its return address on the stack. If one is found, the stack has been unwound to its root.
 */
static bool unwind_by_search(struct unwinder *unwinder, const struct registers *registers)
{
    struct native_stack *stack = unwinder->stack;
    struct search search = {unwinder, registers, vector_last(&stack->frames)->location,
                            stack->frames.size, unwind_from};
    if (search_has_switched_stack(&search))
        return false;
    /* Only the attempts limit the depth: giving up here would make an outer search skip frames. */
    int depth = !search.location->module->is_anonymous;
    unwinder->search_depth += depth;
    unwinder->has_searched = true;
    bool found = arch_search(&search);
    unwinder->search_depth -= depth;
    stack->inferred |= found;
    return found;
}

/*
 * Whoever makes a fiber writes a return address for its first function, which follows no call: the
 * start of a stub, a label in assembly, or 0. `location` is NULL for that. A wrong guess may also
 * lead to a pointer to a function, or to a 0, so after one it takes more evidence.
 */
static bool is_root_of_fiber(const struct unwinder *unwinder, const struct location *location,
                             const struct registers *registers)
{
    if (location ? !location->is_not_a_call || location->is_thunk : registers->value[REGISTER_PC])
        return false;
    const struct snapshot *snapshot = unwinder->snapshot;
    bool is_by_tables = !unwinder->has_guessed && !unwinder->has_searched;
    if (location && location->ends_before_function) /* makecontext's stub begins by loading SP */
        return is_by_tables ||
               arch_switches_stack(&location->module->file, location->address + 1, SHORTEST_SWITCH);
    if (!snapshot_is_switched(snapshot) ||
        snapshot_stack_at(snapshot, registers->value[REGISTER_SP] - STEP_WORD) != snapshot->stacks)
        return false;
    /* Go has no tables, and ends its chain of frame records with a 0. */
    return is_by_tables ||
           (location && vector_last(&unwinder->stack->frames)->location->rule.kind == RULE_NONE &&
            (registers->known & REGISTER_BIT(REGISTER_FP)) && !registers->value[REGISTER_FP]);
}

static enum loss_cause end_at_fiber(struct unwinder *unwinder, const struct registers *registers)
{
    uint64_t pc = registers->value[REGISTER_PC], sp = registers->value[REGISTER_SP];
    struct location *stub = find_location(unwinder->space, pc, true);
    if (stub)
        vector_push(&unwinder->stack->frames, (struct native_frame){stub, pc, sp, .cfa = sp});
    unwinder->stack->has_own_root = true;
    return LOSS_NONE;
}

/*
 * Appends frames from the one that has these registers outwards, and returns why it stopped short.
 * `interrupted` says that the PC is the next instruction to run, and not a return address.
 */
static enum loss_cause unwind_from(struct unwinder *unwinder, struct registers registers,
                                   bool interrupted)
{
    struct native_stack *stack = unwinder->stack;
    for (int descents = 0; stack->frames.size < FRAME_LIMIT;) {
        if (meets_walk(unwinder->snapshot, &registers))
            return take_walk(unwinder, registers.value[REGISTER_SP], interrupted);
        struct location *location =
            find_location(unwinder->space, registers.value[REGISTER_PC], interrupted);
        if (!interrupted && is_root_of_fiber(unwinder, location, &registers))
            return end_at_fiber(unwinder, &registers);
        if (!location) {
            stack->unknown_pc = unwinder->search_depth ? 0 : registers.value[REGISTER_PC];
            return LOSS_UNKNOWN_CODE;
        }
        if (location->is_thunk) {
            if (!detour_leave_thunk(unwinder->space, &registers))
                return LOSS_STACK_UNREADABLE;
            interrupted = false;
            continue;
        }
        if (interrupted && location->module->is_anonymous &&
            detour_leave_stub(unwinder->space, &registers))
            continue;
        uint64_t sp = registers.value[REGISTER_SP];
        uint64_t fp =
            registers.known & REGISTER_BIT(REGISTER_FP) ? registers.value[REGISTER_FP] : 0;
        vector_push(&stack->frames, (struct native_frame){location, registers.value[REGISTER_PC],
                                                          sp, sp, fp, .step = location->step});
        if (location->in_eval)
            give_attempts(unwinder, sp);

        const struct rule *rule = &location->rule;
        if (rule->kind == RULE_ROOT ||
            (rule->kind == RULE_NONE && interrupted && starts_thread(location, &registers)))
            return LOSS_NONE;
        enum rule_result result = rule->kind == RULE_NONE
                                      ? apply_without_tables(unwinder, &registers, interrupted)
                                      : rule_apply(rule, unwinder->snapshot, &registers);
        if (result == RULE_NEEDS_MEMORY)
            return memory_loss(unwinder->snapshot);
        if (result == RULE_NEEDS_REGISTER) {
            if (unwind_by_search(unwinder, &registers))
                return LOSS_NONE;
            return location->module->file.elf ? LOSS_NO_UNWIND_INFO : LOSS_UNKNOWN_CODE;
        }

        if (!rule->is_signal_frame) {
            /* Only a leaf can have no frame at all: vfork holds its return address in a register.
             */
            if (registers.value[REGISTER_SP] < sp + !interrupted)
                return LOSS_NO_UNWIND_INFO;
            vector_last(&stack->frames)->cfa = registers.value[REGISTER_SP];
        } else if (registers.value[REGISTER_SP] <= sp && ++descents > DESCENT_LIMIT) {
            return LOSS_STACK_UNREADABLE;
        }
        interrupted = rule->is_signal_frame;
    }
    return LOSS_DEPTH_LIMIT;
}

/* Returns whether it guessed. */
static bool unwind(const struct address_space *space, const struct snapshot *snapshot,
                   struct native_stack *stack, bool may_guess)
{
    struct unwinder unwinder = {space, snapshot, stack, .attempts_left = SEARCH_ATTEMPTS,
                                .may_guess = may_guess};
    stack->frames.size = 0;
    stack->inferred = stack->has_own_root = false;
    stack->unknown_pc = 0;
    stack->loss =
        snapshot->registers.known ? unwind_from(&unwinder, snapshot->registers, true) : LOSS_NONE;
    stack->inferred |= unwinder.has_guessed;
    stack->is_misled = stack->loss && snapshot->walked_count;
    return unwinder.has_guessed;
}

void native_unwind(const struct address_space *space, const struct snapshot *snapshot,
                   struct native_stack *stack)
{
    /* A guess stands only if it leads to the root. */
    if (unwind(space, snapshot, stack, true) && stack->loss)
        unwind(space, snapshot, stack, false);
}

bool native_stack_equal(const struct native_stack *a, const struct native_stack *b)
{
    if (a->loss != b->loss || a->frames.size != b->frames.size)
        return false;
    for (size_t i = 0; i < a->frames.size; i++) {
        const struct native_frame *left = &a->frames.data[i], *right = &b->frames.data[i];
        if (left->location != right->location || left->sp != right->sp || left->cfa != right->cfa)
            return false;
    }
    return true;
}

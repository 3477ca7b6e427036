#include "agent/sample/signal_stack.h"

#include <sys/auxv.h>

#include "agent/sample/kernel.h"

enum {
    USUAL_FRAME_SIZE = 5120, /* where the kernel does not say */
    HANDLER_ROOM = 4096,
};

static bool has_room(const stack_t *stack)
{
    if (stack->ss_flags & SS_DISABLE)
        return false;
    int saved_errno = errno;
    size_t frame_size = getauxval(AT_MINSIGSTKSZ);
    errno = saved_errno;
    return stack->ss_size >= 2 * ((frame_size ? frame_size : USUAL_FRAME_SIZE) + HANDLER_ROOM);
}

void signal_stack_install(struct signal_stack *stack, ucontext_t *context)
{
    stack->is_in_force = false;
    if (context)
        stack->program = context->uc_stack;
    else if (kernel_call(sigaltstack, 0, &stack->program) < 0)
        return;
    if (has_room(&stack->program))
        return;
    if (!context) {
        stack->is_in_force = kernel_call(sigaltstack, &stack->own) == 0;
    } else if (!stack->program.ss_size) { /* or else this handler is on it, and it has to stay */
        stack->program = (stack_t){.ss_flags = SS_DISABLE};
        context->uc_stack = stack->own; /* the return from a handler sets what its context says */
        stack->is_in_force = true;
    }
}

/* The program may have replaced it by a bare system call, as Go does. */
static bool is_still_in_force(struct signal_stack *stack, stack_t *current)
{
    stack->is_in_force &=
        kernel_call(sigaltstack, 0, current) == 0 && current->ss_sp == stack->own.ss_sp;
    return stack->is_in_force;
}

bool signal_stack_remove(struct signal_stack *stack)
{
    stack_t current = {0};
    return !is_still_in_force(stack, &current) || kernel_call(sigaltstack, &stack->program) == 0;
}

long signal_stack_change(struct signal_stack *stack, const stack_t *wanted, stack_t *before)
{
    stack_t current = {0};
    bool was_in_force = is_still_in_force(stack, &current);
    stack_t hidden = stack->program;
    if (!(hidden.ss_flags & SS_DISABLE))
        hidden.ss_flags |= current.ss_flags & SS_ONSTACK;
    /* The kernel checks the arguments. No signal may come while it has a stack that is too small.
     */
    uint64_t mask = signals_mask(SIG_BLOCK, UINT64_MAX);
    long result = kernel_call(sigaltstack, wanted, before);
    if (result == 0 && wanted)
        signal_stack_install(stack, NULL);
    signals_mask(SIG_SETMASK, mask);
    if (result == 0 && before && was_in_force)
        *before = hidden;
    return result;
}

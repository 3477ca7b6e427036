/*
 * Gives each thread a stack for the agent's signal, since its own may have no room for one, as a
 * coroutine's often has not. The program's sigaltstack sees only what the program has set.
 *
 * A signal stack of the program's stays in force if there is room on it for two signals, the
 * program's and the agent's. Otherwise both kinds of handler run on the agent's.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

struct signal_stack {
    stack_t own;
    stack_t program; /* while `own` is in force */
    bool is_in_force;
};

/* `context` is that of a signal, or NULL. */
void signal_stack_install(struct signal_stack *stack, ucontext_t *context);

/* False if the thread is running on it. */
bool signal_stack_remove(struct signal_stack *stack);

/* In place of the system call. Fails with -errno. */
long signal_stack_change(struct signal_stack *stack, const stack_t *wanted, stack_t *before);

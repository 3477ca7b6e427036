/* What the sampling agent needs of the architecture. See arch/. */
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "abi/machine.h"

/*
 * These define arch_read_own_registers. It sets those that unwinding needs, as they are in the
 * calling function, whose frame has to stay until the stack has been copied.
 */
#ifdef __x86_64__
#include "agent/sample/arch/x86_64.h"
#else
#include "agent/sample/arch/aarch64.h"
#endif

/* As rt_sigaction takes it. */
struct kernel_sigaction {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Gives a new action its way back from the handler. */
void arch_set_restorer(struct kernel_sigaction *action);

/* Sets all but the thread pointer. */
void arch_read_registers(const ucontext_t *context, struct registers *registers);

/* The system call that a signal has come on the way back from. */
struct nearby_call {
    enum {
        CALL_ELSEWHERE, /* there is none */
        CALL_BEHIND,
        CALL_AHEAD, /* it has been wound back, to start again */
    } place;
    long result;                  /* of one that is behind */
    long number, second_argument; /* of one that is ahead */
};

struct nearby_call arch_nearby_call(const ucontext_t *context);

/* Has a call that is ahead return that error instead. */
void arch_fail_call(ucontext_t *context, int errnum);

/* Whether a relocation of this type puts a symbol's address into a table or a variable. */
bool arch_is_import(uint32_t type);

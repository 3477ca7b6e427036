/* What the agent needs of the architecture. */
#pragma once

#include "abi/machine.h"

/*
 * arch_syscall         is a bare system call. Use agent_syscall, of sandbox.h.
 * agent_copy           is memcpy, without vector registers.
 * agent_stack_pointer  is that of its caller.
 */
#ifdef __aarch64__
#include "agent/arch/aarch64.h"
#else
#include "agent/arch/x86_64.h"
#endif

/* Calls `function`, which may use libc, and keeps errno and all floating-point registers. */
void agent_call_out(void (*function)(void *context), void *context);

/* Calls `function` on the stack that ends at `top`, which is aligned to 16 bytes. */
void *agent_call_on_stack(void *context, void *(*function)(void *context), void *top);

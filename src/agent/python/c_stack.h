/* How much of its C stack the calling thread has used, and more stack for when it runs out. */
#pragma once

#include "agent/agent.h"

/* The size is SIZE_MAX if it cannot be found, and 0 until it is looked for. */
extern agent_thread_local uintptr_t c_stack_end, c_stack_size;

/* The first call in a thread uses the C library. */
void c_stack_find(void);

/* Whether more than one part in `share` is used. False until the stack has been found. */
static inline bool c_stack_is_deeper_than(unsigned share)
{
    return agent_stack_pointer() + c_stack_size / share < c_stack_end;
}

/* False on any stack but the thread's own. The thread must not be held. */
bool c_stack_is_nearly_full(void);

/*
 * Calls `function` on a new stack, which is half as large as the thread's own and is freed
 * afterwards. If there is no memory for that, it is called on the present one.
 */
void *c_stack_call_on_extension(void *(*function)(void *context), void *context);

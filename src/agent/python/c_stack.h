/* How much of its C stack the calling thread has used. */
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

/*
 * Before 3.11 the interpreter takes more stack for each call while a profile function is set. Once
 * the main thread has used half of its stack, this raises its limit to make up for that.
 */
void c_stack_make_room(void);

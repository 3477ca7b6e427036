/*
 * Keeps the native part of the shadow stack true to the real one. Calls that are left by longjmp,
 * by an exception or by a switch of stacks never return, and are closed when the next hook finds
 * them dead. A wrong guess here spoils the trace at worst, as no return address depends on it.
 *
 * A frame's key is its arch_call_key, and its `spare` the thunk in its slot. In a function built
 * with -finstrument-functions they are its SP, and the place from which it called the hook.
 */
#pragma once

#include "abi/machine.h"
#include "agent/native/arch.h"
#include "agent/native/thunks.h"
#include "agent/stack.h"

enum {
    /* A slot at most this far above a live one is likely to be on the same stack. */
    FRAME_NEARBY = 4096
};

abi_inline struct trace_function core_function(const struct planned_function *function)
{
    return (struct trace_function){function->id, function->marks, function->flags & TRACED_VALUES};
}

extern void *__libc_stack_end;

/* Another page may be of another coroutine's stack, and freed. The main stack never is. */
abi_inline bool is_known_mapped(uintptr_t slot, uintptr_t live_slot)
{
    return (slot ^ live_slot) < TARGET_PAGE_SIZE ||
           (uintptr_t)__libc_stack_end - slot < MAIN_STACK_GAP;
}

/* Whether the top frame is plainly that of a live caller of a call at `key`. */
abi_inline bool frames_are_current(const struct agent_thread *thread, uintptr_t key)
{
    const struct agent_frame *top = thread->top;
    return top->kind != FRAME_OF_NATIVE ||
           (top->key - key - 1 < FRAME_NEARBY &&
            (!RETURN_SLOT || !is_known_mapped(top->key, key) ||
             *(const uintptr_t *)top->key == top->spare || !is_thunk(top->spare)));
}

/* Closes dead frames before a call at `key`. Those with that key are dead unless `shares_key`. */
void frames_close_dead(struct agent_thread *thread, uintptr_t key, bool shares_key);

/* Before a tail call, whose slot has a thunk already. False if it is no new call. */
bool frames_prepare_tail_call(struct agent_thread *thread, const struct planned_function *function,
                              const uintptr_t *slot);

abi_inline bool frame_returns_by(const struct agent_frame *frame, const uintptr_t *slot)
{
    return frame->key == arch_call_key(slot) && frame->kind == FRAME_OF_NATIVE &&
           is_thunk(frame->spare) && thunk_return_address(frame->spare) == *slot;
}

/* Closes the calls that return by `slot`: one, and those that led to it by tail calls. */
void frames_return(struct agent_thread *thread, const uintptr_t *slot,
                   const struct hook_registers *registers, uint64_t ticks);

/* For -finstrument-functions. `is_tail` if the function has given up its frame already. */
void frames_prepare_instrumented(struct agent_thread *thread, uintptr_t sp, uintptr_t pc);
void frames_leave_instrumented(struct agent_thread *thread, uint32_t id, uintptr_t sp, bool is_tail,
                               uint64_t ticks);

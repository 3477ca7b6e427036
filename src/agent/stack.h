/*
 * The shadow stack: the open calls of a held thread, Python and native together, so that they nest.
 *
 * A call that is filtered out still has a frame. An entry that may yet be dropped, or that found
 * the ring full, stays pending in its frame and is written when something inside it has to be.
 */
#pragma once

#include "abi/trace/trace_clock.h"
#include "agent/ring.h"

struct agent_frame *agent_enter_slowly(struct agent_thread *thread, struct trace_function function,
                                       enum agent_frame_kind kind, uintptr_t key, uint64_t ticks,
                                       unsigned state);

/* Whether there is nothing to do but to write a record. */
abi_inline bool agent_can_enter_bare(const struct agent_thread *thread,
                                     struct trace_function function)
{
    return thread->ring.head < thread->ring.fast_limit && thread->top != thread->last &&
           function.id && !function.flags;
}

abi_inline bool agent_can_exit_bare(const struct agent_thread *thread)
{
    return thread->ring.head < thread->ring.fast_limit && thread->top->state == FRAME_WRITTEN;
}

abi_inline struct agent_frame *agent_enter_bare(struct agent_thread *thread,
                                                struct trace_function function,
                                                enum agent_frame_kind kind, uintptr_t key,
                                                uint64_t ticks)
{
    struct agent_frame *frame = thread->top + 1;
    frame->key = key;
    frame->function = function;
    frame->kind = kind;
    frame->state = FRAME_WRITTEN;
    thread->top = frame;
    ring_put_bare(&thread->ring, TRACE_ENTER, function.id, ticks);
    return frame;
}

abi_inline void agent_exit_bare(struct agent_thread *thread, uint64_t ticks)
{
    thread->top--;
    ring_put_bare(&thread->ring, TRACE_EXIT, 0, ticks);
}

/*
 * Opens a call. The frame is valid until the next one is opened; NULL if there is no memory for it.
 * If agent_wants_arguments says so, agent_attach_arguments must follow.
 */
abi_inline struct agent_frame *agent_enter(struct agent_thread *thread,
                                           struct trace_function function,
                                           enum agent_frame_kind kind, uintptr_t key,
                                           uint64_t ticks)
{
    if (unlikely(!agent_can_enter_bare(thread, function)))
        return agent_enter_slowly(thread, function, kind, key, ticks, 0);
    return agent_enter_bare(thread, function, kind, key, ticks);
}

abi_inline bool agent_wants_arguments(const struct agent_frame *frame)
{
    return frame->function.flags & FUNCTION_ARGUMENTS &&
           (frame->state & (FRAME_PENDING | FRAME_INHERITED)) == FRAME_PENDING;
}

abi_inline bool agent_wants_result(const struct agent_frame *frame)
{
    return frame->function.flags & FUNCTION_RESULT &&
           frame->state & (FRAME_PENDING | FRAME_WRITTEN);
}

/* Gives the top frame `thread->values`. The call's time starts anew. */
void agent_attach_arguments(struct agent_thread *thread);

/* Closes the top frame, and ended ones below it. `flags` are of enum trace_record_flag, and
 * `result` may be NULL. */
void agent_exit_with(struct agent_thread *thread, uint64_t ticks, unsigned flags,
                     const struct agent_values *result);

abi_inline void agent_exit(struct agent_thread *thread, uint64_t ticks)
{
    if (likely(agent_can_exit_bare(thread)))
        agent_exit_bare(thread, ticks);
    else
        agent_exit_with(thread, ticks, 0, NULL);
}

/*
 * Ends a call that is not on top, because the frames above it are still running: the interpreter
 * reports a call from inside native functions that return before that call does.
 */
void agent_exit_later(struct agent_thread *thread, struct agent_frame *frame);

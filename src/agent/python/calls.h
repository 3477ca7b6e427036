/*
 * Python's calls on the shadow stack.
 *
 * Each event names its interpreter frame, and nearly always that is what the top of the shadow
 * stack says. When it is not, the real chain of frames decides. That is all that greenlets need,
 * and it also covers functions that report nothing because they are filtered out.
 *
 * A FRAME_OF_PYTHON has its code object in `spare`.
 */
#pragma once

#include "agent/python/functions.h"
#include "agent/python/thread_name.h"
#include "agent/stack.h"

/* What has been seen that makes it unsound to stop a function's events; see monitoring.c. */
struct python_history {
    bool has_switched_stacks;
    bool has_silenced_never; /* a -N function that is running may have no frame */
};

extern struct python_history python_history;

/*
 * Makes the shadow stack lead to `innermost`, which may be NULL. Returns CALL_MARK_NEVER if that
 * lies inside a -N function that has no frame here.
 */
unsigned python_follow(struct agent_thread *thread, void *innermost);

/* The code is compared too, as a frame's memory is soon used for another. */
abi_inline bool is_frame_of(const struct agent_frame *shadow, const void *frame)
{
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): no Python frame has the key 0 */
    return shadow->key == (uintptr_t)frame && shadow->kind == FRAME_OF_PYTHON &&
           shadow->spare == (FIELD(uintptr_t, frame, python.layout.frame_code) & ~(uintptr_t)3);
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

/* Or it is a C callable that `frame` called. The floor stands for NULL. */
abi_inline bool stands_for(const struct agent_frame *shadow, const void *frame)
{
    return shadow->kind == FRAME_OF_PYTHON ? is_frame_of(shadow, frame)
                                           : shadow->key == (uintptr_t)frame;
}

/* A call that the filters leave out needs no time. */
abi_inline uint64_t entry_ticks(const struct agent_thread *thread, struct trace_function function)
{
    if (unlikely(agent.settings.options & TRACE_FILTERED) &&
        !(call_filter_enter(&agent.settings.filter, thread->top->scope, function.marks) &
          CALL_SCOPE_SHOWN))
        return 0;
    return trace_ticks();
}

void python_attach_arguments(struct agent_thread *thread, const void *frame);

/* A function starts or resumes in `frame`, from `caller`. */
abi_inline void python_enter(struct agent_thread *thread, void *frame, void *code, void *caller,
                             struct trace_function function)
{
    if (unlikely(!caller))
        python_name_thread(thread, frame);
    if (unlikely(function.flags & FUNCTION_RENAMES_THREAD))
        python_rename_thread(thread, frame);
    if (unlikely(!stands_for(thread->top, caller)))
        function.marks |= python_follow(thread, caller);
    struct agent_frame *shadow = agent_enter(thread, function, FRAME_OF_PYTHON, (uintptr_t)frame,
                                             entry_ticks(thread, function));
    if (unlikely(!shadow))
        return;
    shadow->spare = (uintptr_t)code;
    if (unlikely(agent_wants_arguments(shadow)))
        python_attach_arguments(thread, frame);
}

abi_inline void python_exit_top(struct agent_thread *thread)
{
    if (likely(thread->top->state))
        agent_exit(thread, trace_ticks());
    else
        thread->top--;
}

void python_exit_slowly(struct agent_thread *thread, void *frame, const void *result);

/* It returns or yields `result`, or raises if that is NULL. `frame` is still the current one. */
abi_inline void python_exit(struct agent_thread *thread, void *frame, const void *result)
{
    const struct agent_frame *top = thread->top;
    if (unlikely(!is_frame_of(top, frame) || !result || top->function.flags))
        python_exit_slowly(thread, frame, result);
    else
        python_exit_top(thread);
}

/* The same for a frame that is no longer linked, and may not be read. */
void python_exit_unlinked(struct agent_thread *thread, const void *frame, void *caller,
                          const void *result);

/* `frame` calls a C callable, and that ends. The end of one that was not entered is ignored. */
void python_enter_callable(struct agent_thread *thread, void *frame,
                           struct trace_function function);
void python_exit_callable(struct agent_thread *thread, void *frame, bool has_raised);

/* The innermost frame that is Python's or a C callable's and has not ended, or else the floor. */
struct agent_frame *python_top(struct agent_thread *thread);

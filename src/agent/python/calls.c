#include "agent/python/calls.h"

#include "agent/python/object.h"
#include "agent/values.h"

enum {
    CHAIN_LIMIT = 1 << 22, /* frames; a longer chain must be a loop */
    CHAIN_PART = 256,
};

struct python_history python_history;

static struct agent_frame *next_python(struct agent_thread *thread, struct agent_frame *shadow)
{
    while (shadow > thread->frames &&
           (shadow->kind == FRAME_OF_NATIVE || shadow->state & FRAME_ENDED))
        shadow--;
    return shadow;
}

struct agent_frame *python_top(struct agent_thread *thread)
{
    return next_python(thread, thread->top);
}

/* A native call whose return slot lies below the stack pointer was left by a jump. */
static void drop_dead_native_calls(struct agent_thread *thread)
{
    while (thread->top->kind == FRAME_OF_NATIVE && thread->top->key < agent_stack_pointer())
        agent_exit_with(thread, trace_ticks(), RECORD_ABANDONED, NULL);
}

/* Closes `shadow` and all above it. */
static void suspend_from(struct agent_thread *thread, const struct agent_frame *shadow)
{
    uint64_t ticks = trace_ticks();
    while (thread->top >= shadow) {
        if (thread->top->kind == FRAME_OF_PYTHON && thread->top->scope & CALL_SCOPE_LEVELS)
            python_history.has_switched_stacks = true;
        agent_exit_with(thread, ticks, RECORD_SUSPENDED, NULL);
    }
}

/* From 3.13 a class's call links in a frame that checks what __init__ returned, and is no call. */
static bool is_function_frame(const void *frame)
{
    const void *code = frame_code(frame);
    return code && type_of(code) == python.api.code_type &&
           (python.layout.minor < 13 || FIELD(void *, code, python.layout.code_name) !=
                                            FIELD(void *, code, python.layout.code_file));
}

/* To throw through `yield from`, 3.9 makes the outer generator current without linking it in. */
static bool is_unlinked(const void *frame)
{
    return python.layout.minor == 9 && !frame_caller(frame) &&
           !FIELD(uint8_t, frame, python.layout.frame_state);
}

static bool is_silent(struct trace_function function)
{
    return call_filter_ignores(function.marks) ||
           (python_history.has_silenced_never && function.marks & CALL_MARK_NEVER);
}

/*
 * Takes the chain from its root, in parts since it links the other way. The frames on the shadow
 * stack stay for as long as they come in it, in order, and the rest of it is opened as inherited.
 */
static void rebuild(struct agent_thread *thread, void *innermost, size_t depth)
{
    size_t next = 1; /* the first shadow frame that is not yet known to stay */
    bool is_matching = true;
    while (depth || is_matching) {
        void *part[CHAIN_PART], *frame = innermost;
        size_t count = depth < CHAIN_PART ? depth : CHAIN_PART;
        depth -= count;
        for (size_t i = 0; i < depth + count; i++, frame = frame_caller(frame)) {
            if (i >= depth)
                part[i - depth] = frame;
        }
        for (bool is_end = !count; count || is_end; is_end = false) {
            frame = is_end ? NULL : part[--count];
            struct agent_frame *shadow = thread->frames + next;
            while (is_matching && shadow <= thread->top &&
                   (shadow->kind != FRAME_OF_PYTHON || shadow->state & FRAME_ENDED))
                shadow++;
            if (is_matching && frame && shadow <= thread->top && is_frame_of(shadow, frame)) {
                next = (size_t)(shadow - thread->frames) + 1;
                continue;
            }
            struct trace_function function = {0};
            if (frame && (!is_function_frame(frame) ||
                          is_silent(function = function_of_code(thread, frame_code(frame)))))
                continue;
            if (is_matching && shadow <= thread->top)
                suspend_from(thread, shadow);
            is_matching = false;
            shadow = frame ? agent_enter_slowly(thread, function, FRAME_OF_PYTHON, (uintptr_t)frame,
                                                trace_ticks(), FRAME_INHERITED)
                           : NULL;
            if (shadow) {
                shadow->spare = (uintptr_t)frame_code(frame);
                shadow->is_evaluated = false;
            }
        }
    }
}

unsigned python_follow(struct agent_thread *thread, void *innermost)
{
    python_name_thread(thread, innermost);
    drop_dead_native_calls(thread);
    const struct agent_frame *top = python_top(thread);
    bool has_marks = agent.settings.filter.marks;
    size_t depth = 0;
    for (void *frame = innermost; frame && depth < CHAIN_LIMIT; frame = frame_caller(frame)) {
        if (top > thread->frames && stands_for(top, frame))
            return 0;
        if (has_marks && is_function_frame(frame)) {
            struct trace_function function = function_of_code(thread, frame_code(frame));
            if (is_silent(function) && function.marks & CALL_MARK_NEVER)
                return CALL_MARK_NEVER;
        }
        if (is_unlinked(frame))
            return 0;
        depth++;
    }
    if (depth < CHAIN_LIMIT && (depth || top > thread->frames))
        rebuild(thread, innermost, depth);
    return 0;
}

void python_attach_arguments(struct agent_thread *thread, const void *frame)
{
    python_put_arguments(values_begin(thread), frame);
    agent_attach_arguments(thread);
}

static void leave(struct agent_thread *thread, struct agent_frame *shadow, bool has_raised,
                  const void *result)
{
    if (shadow != thread->top) {
        agent_exit_later(thread, shadow);
        return;
    }
    uint64_t ticks = shadow->state ? trace_ticks() : 0;
    struct agent_values *values =
        result && agent_wants_result(shadow) ? values_begin(thread) : NULL;
    if (values)
        python_put_live_object(values, result);
    agent_exit_with(thread, ticks, has_raised ? RECORD_RAISED : 0, values);
}

/* The top of the stack, less a C callable of `frame` whose end was not reported. */
static struct agent_frame *top_for(struct agent_thread *thread, const void *frame)
{
    drop_dead_native_calls(thread);
    struct agent_frame *top = python_top(thread);
    if (top->kind != FRAME_OF_CALLABLE || top->key != (uintptr_t)frame)
        return top;
    leave(thread, top, false, NULL);
    return python_top(thread);
}

void python_exit_slowly(struct agent_thread *thread, void *frame, const void *result)
{
    struct agent_frame *top = top_for(thread, frame);
    if (!is_frame_of(top, frame)) {
        python_follow(thread, frame);
        top = top_for(thread, frame);
    }
    if (is_frame_of(top, frame))
        leave(thread, top, !result, result);
}

void python_exit_unlinked(struct agent_thread *thread, const void *frame, void *caller,
                          const void *result)
{
    struct agent_frame *top = top_for(thread, frame);
    if (top->kind == FRAME_OF_PYTHON && top->key == (uintptr_t)frame)
        leave(thread, top, !result, result);
    else
        python_follow(thread, caller);
}

void python_enter_callable(struct agent_thread *thread, void *frame, struct trace_function function)
{
    if (unlikely(!is_frame_of(thread->top, frame)) && !is_frame_of(top_for(thread, frame), frame))
        function.marks |= python_follow(thread, frame);
    agent_enter(thread, function, FRAME_OF_CALLABLE, (uintptr_t)frame,
                entry_ticks(thread, function));
}

void python_exit_callable(struct agent_thread *thread, void *frame, bool has_raised)
{
    struct agent_frame *top = thread->top;
    if (likely(top->key == (uintptr_t)frame && !has_raised)) {
        if (top->kind == FRAME_OF_CALLABLE)
            python_exit_top(thread);
        return;
    }
    drop_dead_native_calls(thread);
    top = python_top(thread);
    if (top->key != (uintptr_t)frame) {
        python_follow(thread, frame);
        top = python_top(thread);
    }
    if (top->kind == FRAME_OF_CALLABLE && top->key == (uintptr_t)frame)
        leave(thread, top, has_raised, NULL);
}

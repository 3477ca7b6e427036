#include "agent/native/frames.h"

#include <signal.h>
#include <sys/syscall.h>

#include "agent/native/values.h"
#include "agent/values.h"

enum {
    /* Tail calls nest, up to this many. Beyond that, and in a cycle, they follow one another. */
    TAIL_CHAIN_LIMIT = 16,
    /* How many frames that seem to be alive a search for a returning one passes. */
    SEARCH_LIMIT = 64,
};

/* As last seen. */
static agent_thread_local struct {
    uintptr_t start, size;
} signal_stack;

static bool is_on_signal_stack(uintptr_t address)
{
    return address - signal_stack.start < signal_stack.size;
}

static void look_at_signal_stack(void)
{
    stack_t stack = {0};
    agent_syscall(SYS_sigaltstack, 0, (long)&stack, 0, 0, 0, 0);
    signal_stack.start = (uintptr_t)stack.ss_sp;
    /* Its last word is no handler's. On AArch64 it can be the key of the function that owns it. */
    signal_stack.size = stack.ss_flags & SS_DISABLE ? 0 : stack.ss_size - sizeof(uintptr_t);
}

/* Closing one frame may close more. Python frames are closed by their own hooks. */
static void abandon_from(struct agent_thread *thread, const struct agent_frame *lowest,
                         uint64_t ticks)
{
    while (thread->top >= lowest && thread->top->kind == FRAME_OF_NATIVE)
        agent_exit_with(thread, ticks, RECORD_ABANDONED, NULL);
}

static bool has_lost_thunk(const struct agent_frame *frame, uintptr_t live_slot)
{
    uintptr_t held = 0;
    if (!RETURN_SLOT || !is_thunk(frame->spare)) /* the key is no slot's address */
        return false;
    if (is_known_mapped(frame->key, live_slot))
        return *(const uintptr_t *)frame->key != frame->spare;
    agent_read(&held, frame->key, sizeof held);
    return held != frame->spare;
}

void frames_close_dead(struct agent_thread *thread, uintptr_t key, bool shares_key)
{
    /* A handler's own stack may lie above the calls that it has interrupted. */
    if (thread->top->kind == FRAME_OF_NATIVE && thread->top->key < key)
        look_at_signal_stack();
    bool is_handler = is_on_signal_stack(key);
    const struct agent_frame *dead = NULL;
    for (const struct agent_frame *frame = thread->top; frame->kind == FRAME_OF_NATIVE; frame--) {
        bool is_on_other_stack = is_on_signal_stack(frame->key) != is_handler;
        bool is_left = is_on_other_stack ? !is_handler : frame->key < key + !shares_key;
        if (!is_left && (is_on_other_stack || frame->key - key > FRAME_NEARBY))
            break;
        if (is_left || has_lost_thunk(frame, key))
            dead = frame;
    }
    if (dead)
        abandon_from(thread, dead, trace_ticks());
}

bool frames_prepare_tail_call(struct agent_thread *thread, const struct planned_function *function,
                              const uintptr_t *slot)
{
    uintptr_t key = arch_call_key(slot);
    if (thread->top->key != key || thread->top->spare != *slot)
        frames_close_dead(thread, key, true);
    const struct agent_frame *frame = thread->top;
    for (int length = 1; frame->kind == FRAME_OF_NATIVE && frame->key == key; frame--, length++) {
        bool is_same = frame->function.id == function->id;
        if (is_same && length == 1 && (function->flags & TRACED_LOOPS))
            return false;
        if (is_same || length == TAIL_CHAIN_LIMIT) {
            uint64_t ticks = trace_ticks();
            for (const struct agent_frame *last = is_same ? frame : thread->top;
                 thread->top >= last;)
                agent_exit(thread, ticks);
            break;
        }
    }
    return true;
}

static void close_returned(struct agent_thread *thread, struct agent_frame *frame,
                           const struct hook_registers *registers, uint64_t ticks)
{
    abandon_from(thread, frame + 1, ticks);
    if (thread->top > frame)
        agent_exit_later(thread, frame);
    else if (thread->top == frame && registers && agent_wants_result(frame))
        agent_exit_with(thread, ticks, 0, native_copy_result(thread, registers));
    else if (thread->top == frame)
        agent_exit(thread, ticks);
}

void frames_return(struct agent_thread *thread, const uintptr_t *slot,
                   const struct hook_registers *registers, uint64_t ticks)
{
    struct agent_frame *frame = thread->top;
    for (int left = SEARCH_LIMIT; left && frame > thread->frames; frame--) {
        if (frame_returns_by(frame, slot) && !(frame->state & FRAME_ENDED))
            break;
        left -= frame->kind != FRAME_OF_NATIVE || frame->key > arch_call_key(slot);
    }
    if (!frame_returns_by(frame, slot))
        frames_close_dead(thread, arch_call_key(slot), false);
    for (; frame_returns_by(frame, slot); frame--)
        close_returned(thread, frame, registers, ticks);
}

/* Inlined functions have the SP of the one that they are in, but no place opens two at once. */
void frames_prepare_instrumented(struct agent_thread *thread, uintptr_t sp, uintptr_t pc)
{
    if (thread->top->key != sp)
        frames_close_dead(thread, sp, true);
    for (const struct agent_frame *frame = thread->top;
         frame->kind == FRAME_OF_NATIVE && frame->key == sp; frame--) {
        if (frame->spare == pc) {
            abandon_from(thread, frame, trace_ticks());
            return;
        }
    }
}

static bool is_instrumented(const struct agent_frame *frame, uint32_t id)
{
    return frame->function.id == id && !is_thunk(frame->spare) && !(frame->state & FRAME_ENDED);
}

/* Its SP is the one that it had on entry, unless it has called alloca or given up its frame. */
void frames_leave_instrumented(struct agent_thread *thread, uint32_t id, uintptr_t sp, bool is_tail,
                               uint64_t ticks)
{
    struct agent_frame *found = NULL, *frame = thread->top;
    for (int left = SEARCH_LIMIT; left && frame > thread->frames; frame--) {
        if (frame->kind != FRAME_OF_NATIVE) {
            left--;
        } else if (frame->key < sp) {
            found = is_instrumented(frame, id) ? frame : found;
        } else if (is_tail && found) {
            break;
        } else if (is_instrumented(frame, id)) {
            found = frame;
            break;
        } else {
            left -= frame->key > sp;
        }
    }
    if (found)
        close_returned(thread, found, NULL, ticks);
}

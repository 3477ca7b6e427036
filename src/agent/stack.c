#include "agent/stack.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    FIRST_HELD_CAPACITY = 16 << 10,
    HELD_LIMIT = 1 << 30,
};

static void *double_pages(void *memory, size_t size)
{
    long address =
        agent_syscall(SYS_mremap, (long)memory, (long)size, (long)size * 2, MREMAP_MAYMOVE, 0, 0);
    return address < 0 ? NULL : (void *)address;
}

static bool grow(struct agent_thread *thread)
{
    size_t count = (size_t)(thread->last - thread->frames) + 1;
    struct agent_frame *frames = double_pages(thread->frames, count * sizeof *frames);
    if (!frames)
        return false;
    thread->frames = frames;
    thread->top = frames + count - 1;
    thread->last = frames + 2 * count - 1;
    return true;
}

/* False if the ring is full. */
static bool write_pending(struct agent_thread *thread)
{
    if (!thread->pending)
        return true;
    /* While the ring is full this is tried at every call, and must not walk the stack. */
    if (thread->ring.has_lost && !ring_has_room(thread))
        return false;
    struct agent_frame *frame = thread->top + 1;
    for (uint32_t left = thread->pending; left && --frame > thread->frames;)
        left -= (frame->state & FRAME_PENDING) != 0;
    for (; frame <= thread->top; frame++) {
        if (!(frame->state & FRAME_PENDING))
            continue;
        struct trace_record record = {frame->start, frame->function.id, TRACE_ENTER,
                                      frame->state & FRAME_INHERITED ? RECORD_INHERITED
                                      : agent_wants_arguments(frame) ? RECORD_HAS_VALUES
                                                                     : 0,
                                      frame->values_size};
        if (!ring_put(thread, record,
                      record.size ? thread->held_values + frame->values_offset : NULL))
            return false;
        frame->state = (frame->state & ~FRAME_PENDING) | FRAME_WRITTEN;
        thread->pending--;
    }
    thread->pending = thread->held_size = 0;
    return true;
}

static inline void notice_fork(struct agent_thread *thread)
{
    if (unlikely(!thread->ring.slot))
        agent_thread_reopen(thread);
}

struct agent_frame *agent_enter_slowly(struct agent_thread *thread, struct trace_function function,
                                       enum agent_frame_kind kind, uintptr_t key, uint64_t ticks,
                                       unsigned state)
{
    notice_fork(thread);
    if (thread->top == thread->last && !grow(thread)) {
        ring_count_loss(thread, ticks, false);
        return NULL;
    }
    const struct call_filter *filter = &agent.settings.filter;
    struct agent_frame *frame = thread->top + 1;
    frame->key = key;
    frame->function = function;
    frame->kind = kind;
    frame->state = state;
    frame->scope = agent.settings.options & TRACE_FILTERED
                       ? call_filter_enter(filter, thread->top->scope, function.marks)
                       : CALL_SCOPE_SHOWN;
    thread->top = frame;
    if (kind == FRAME_OF_NATIVE && !agent.has_native_calls)
        agent.has_native_calls = true;
    if (!(frame->scope & CALL_SCOPE_SHOWN) || thread->is_quiet)
        return frame;
    if (!function.id) { /* its name could not be written */
        ring_count_loss(thread, ticks, false);
        return frame;
    }
    frame->state |= FRAME_PENDING;
    frame->start = ticks;
    frame->values_offset = thread->held_size;
    frame->values_size = 0;
    thread->pending++;
    if (!call_filter_defers(filter) && !agent_wants_arguments(frame))
        write_pending(thread);
    ring_update_fast_limit(thread);
    return frame;
}

static bool make_held_room(struct agent_thread *thread)
{
    if (thread->held_size + AGENT_VALUES_SIZE <= thread->held_capacity)
        return true;
    if (thread->held_capacity >= HELD_LIMIT)
        return false;
    uint8_t *values = thread->held_values ? double_pages(thread->held_values, thread->held_capacity)
                                          : agent_map(FIRST_HELD_CAPACITY);
    if (!values)
        return false;
    thread->held_capacity = thread->held_values ? 2 * thread->held_capacity : FIRST_HELD_CAPACITY;
    thread->held_values = values;
    return true;
}

void agent_attach_arguments(struct agent_thread *thread)
{
    struct agent_frame *frame = thread->top;
    if (make_held_room(thread)) {
        agent_copy(thread->held_values + thread->held_size, thread->values.bytes,
                   thread->values.size);
        frame->values_size = thread->values.size;
        thread->held_size += thread->values.size;
    }
    frame->start = trace_ticks();
    if (!call_filter_defers(&agent.settings.filter))
        write_pending(thread);
    ring_update_fast_limit(thread);
}

static bool is_kept(const struct agent_frame *frame, uint64_t ticks)
{
    return !call_filter_defers(&agent.settings.filter) ||
           call_filter_keeps(&agent.settings.filter, frame->scope,
                             ticks > frame->start ? ticks - frame->start : 0);
}

static void pop(struct agent_thread *thread, uint64_t ticks, unsigned flags,
                const struct agent_values *result)
{
    struct agent_frame *frame = thread->top;
    if (frame->state & FRAME_PENDING) {
        bool is_wanted = is_kept(frame, ticks);
        if (!is_wanted || !write_pending(thread)) {
            if (is_wanted && !(frame->state & FRAME_INHERITED))
                ring_count_loss(thread, frame->start, false);
            thread->pending--;
            thread->held_size = frame->values_offset;
        }
    }
    if (frame->state & FRAME_WRITTEN) {
        struct trace_record record = {ticks, 0, TRACE_EXIT, flags, result ? result->size : 0};
        if (!ring_put(thread, record, result ? result->bytes : NULL))
            ring_count_loss(thread, ticks, true);
    }
    thread->top--;
}

void agent_exit_with(struct agent_thread *thread, uint64_t ticks, unsigned flags,
                     const struct agent_values *result)
{
    if (thread->top == thread->frames)
        return;
    notice_fork(thread);
    pop(thread, ticks, flags, result);
    while (thread->top->state & FRAME_ENDED)
        pop(thread, ticks, 0, NULL);
    ring_update_fast_limit(thread);
}

void agent_exit_later(struct agent_thread *thread, struct agent_frame *frame)
{
    if (frame == thread->top) {
        agent_exit(thread, trace_ticks());
        return;
    }
    frame->state |= FRAME_ENDED;
    frame[1].state |= FRAME_ABOVE_ENDED;
}

#include "agent/python/coroutines.h"

#include "abi/trace/trace_clock.h"
#include "agent/ring.h"

enum {
    RETURN_VALUE = 83, /* the opcode, up to 3.11 */
    UNIT_SIZE = 2,     /* of bytecode */
};

/* If it finds no room, that coroutine goes uncounted. The calls around it are lost too, and say so.
 */
static void put(struct agent_thread *thread, enum trace_record_kind kind, const void *frame,
                struct trace_function function)
{
    uint64_t address = (uintptr_t)frame;
    bool is_shown = !(agent.settings.options & TRACE_FILTERED) || thread->top->state;
    if (is_shown && agent.settings.options & TRACE_EVENTS)
        ring_put(thread, (struct trace_record){trace_ticks(), function.id, kind, 0, sizeof address},
                 &address);
}

void coroutine_start(struct agent_thread *thread, const void *frame, struct trace_function function)
{
    put(thread, TRACE_COROUTINE_START, frame, function);
}

void coroutine_finish(struct agent_thread *thread, const void *frame,
                      struct trace_function function)
{
    put(thread, TRACE_COROUTINE_FINISH, frame, function);
}

/* The last instruction that the frame has begun; or NULL if it has yet to run any of its own. */
static const uint8_t *last_instruction(const void *frame)
{
    const struct python_layout *layout = &python.layout;
    const uint8_t *code = frame_code(frame);
    if (layout->minor == 11) {
        const uint8_t *last = FIELD(const uint8_t *, frame, layout->frame_instruction);
        ptrdiff_t first = FIELD(int, code, layout->code_first_traceable);
        return last > code + layout->code_bytecode + first * UNIT_SIZE ? last : NULL;
    }
    ptrdiff_t index = FIELD(int, frame, layout->frame_instruction);
    /* co_code, co_consts and co_names come right before co_varnames. */
    const uint8_t *bytes =
        FIELD(const uint8_t *, code, python.objects.code_local_names - 3 * sizeof(void *));
    return index < 0 ? NULL
                     : bytes + layout->bytes_data + index * (layout->minor == 10 ? UNIT_SIZE : 1);
}

void coroutine_enter_step(struct agent_thread *thread, const void *frame,
                          struct trace_function function)
{
    if (!last_instruction(frame))
        coroutine_start(thread, frame, function);
}

void coroutine_leave_step(struct agent_thread *thread, const void *frame,
                          struct trace_function function, const void *result)
{
    const uint8_t *last = last_instruction(frame);
    if (!result || (last && *last == RETURN_VALUE))
        coroutine_finish(thread, frame, function);
}

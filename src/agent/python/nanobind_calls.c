#include "agent/python/nanobind_calls.h"

#include "agent/python/bindings.h"
#include "agent/python/calls.h"

bool nanobind_calls_are_wanted(void)
{
    return python.layout.minor < 12 && agent_is_wanted() &&
           (agent.settings.options & (TRACE_LIBCALLS | TRACE_PROBES)) == TRACE_LIBCALLS;
}

/* Returns the calling frame, or NULL if the call is not traced. */
static void *enter(void *callable)
{
    struct agent_thread *thread = agent_hold();
    if (!thread)
        return NULL;
    void *state = python_thread_state(thread), *frame = python_current_frame(state);
    const struct agent_frame *top = python_top(thread);
    bool is_called_by_c = top->kind == FRAME_OF_CALLABLE && top->key == (uintptr_t)frame;
    struct trace_function function;
    if (frame && !is_called_by_c && !FIELD(int, state, python.objects.thread_tracing) &&
        function_of_callable(thread, callable, NULL, &function))
        python_enter_callable(thread, frame, function);
    else
        frame = NULL;
    agent_release(thread);
    return frame;
}

static void *call(void *callable, void *arguments, void *named)
{
    void *frame = NULL;
    if (nanobind_calls_are_wanted()) {
        frame = enter(callable);
    } else {
        type_body_of(callable)->call = python.api.call_by_vectorcall;
        type_body_of(callable)->flags |= TYPE_HAS_VECTORCALL;
    }
    void *result = python.api.call_by_vectorcall(callable, arguments, named);
    struct agent_thread *thread = frame ? agent_hold() : NULL;
    if (thread) {
        python_exit_callable(thread, frame, !result);
        agent_release(thread);
    }
    return result;
}

static void hook_type(void *type)
{
    struct type_body *body = BODY(struct type_body, type);
    if (body->call != python.api.call_by_vectorcall)
        return;
    body->call = call;
    body->flags &= ~(unsigned long)TYPE_HAS_VECTORCALL;
}

void nanobind_calls_hook(void)
{
    if (nanobind_calls_are_wanted())
        nanobind_visit_types(hook_type);
}

#include "agent/python/monitoring.h"

#include "agent/python/calls.h"
#include "agent/python/coroutines.h"
#include "agent/python/events.h"
#include "agent/python/speed.h"
#include "agent/python/tool.h"

enum {
    /* Restarting events re-instruments running code, which has to be worth this many calls. */
    WASTED_CALL_LIMIT = 20000,
};

/*
 * Under -F, while no thread is inside a selected function, the events of all others are stopped
 * where they occur. Entering a selected one starts them again.
 */
static struct {
    bool is_disabled;
    uint32_t wasted_calls;
} unselected;

void monitoring_detach(struct python_interpreter *interpreter)
{
    if (!__atomic_exchange_n(&interpreter->is_hooked, 0, __ATOMIC_RELAXED))
        return;
    tool_free(interpreter);
    events_set(interpreter, 0);
}

static __attribute__((noinline)) void *stop(void)
{
    struct python_interpreter *interpreter = python_current_interpreter();
    if (interpreter && !agent_is_wanted())
        monitoring_detach(interpreter);
    return python.api.none;
}

/* Native hooks go by the shadow stack alone, so with them every Python function needs its frame. */
static bool may_silence(void)
{
    return !(agent.settings.options & TRACE_PATCH) && !agent.has_native_calls;
}

static bool is_inside_selected(const struct agent_thread *thread)
{
    for (const struct agent_frame *frame = thread->top; frame > thread->frames; frame--) {
        if (frame->function.marks & CALL_MARK_ONLY)
            return true;
    }
    return false;
}

/* The GIL keeps the other threads' stacks still. A suspended greenlet's cannot be seen. */
static bool may_disable_unselected(void)
{
    if (!may_silence() || python.layout.free_threaded || python_history.has_switched_stacks ||
        python.interpreters[1].address)
        return false;
    for (const struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        if (thread->image == agent.image && is_inside_selected(thread))
            return false;
    }
    return true;
}

/* The ends of the open calls will go unreported, and none of them is shown. */
static void disable_unselected(void)
{
    unselected.is_disabled = true;
    for (struct agent_thread *thread = agent_threads; thread; thread = thread->next) {
        if (thread->image == agent.image)
            agent_stack_reset(thread);
    }
}

static void restart_events(struct agent_thread *thread)
{
    unselected.is_disabled = false;
    thread->is_calling_out = true;
    void *module = python.api.sys_object("monitoring");
    if (module)
        python_succeeded(python.api.call_method(module, "restart_events", NULL));
    thread->is_calling_out = false;
}

/* A library loaded meanwhile may have a selected native function, whose hook restarts nothing. */
static void restart_events_if_needed(struct agent_thread *thread)
{
    if (unselected.is_disabled && agent.has_native_calls)
        restart_events(thread);
}

/* Whether a function's entries and exits need not be reported. */
static bool can_be_silenced(struct trace_function function)
{
    if (function.marks & CALL_MARK_NEVER && may_silence())
        return python_history.has_silenced_never = true;
    return call_filter_ignores(function.marks) ||
           (unselected.is_disabled && !(function.marks & CALL_MARK_ONLY));
}

static __attribute__((noinline)) bool skips_entry(struct agent_thread *thread,
                                                  struct trace_function function)
{
    restart_events_if_needed(thread);
    if (can_be_silenced(function))
        return true;
    if (function.marks & CALL_MARK_ONLY) {
        unselected.wasted_calls = 0;
        if (unselected.is_disabled)
            restart_events(thread);
    } else if (!thread->top->scope && agent.settings.filter.marks & CALL_MARK_ONLY &&
               ++unselected.wasted_calls >= WASTED_CALL_LIMIT) {
        unselected.wasted_calls = 0;
        if (may_disable_unselected())
            disable_unselected();
        return unselected.is_disabled;
    }
    return false;
}

/* The thread, held; or NULL, and then what to return is in `result`. */
abi_inline struct agent_thread *begin(void **result)
{
    struct agent_thread *thread = agent_hold();
    if (likely(thread && !thread->is_quiet)) {
        *result = python.api.none;
        speed_check(thread);
        return thread;
    }
    if (thread)
        agent_release(thread);
    *result = stop();
    return NULL;
}

/* `if_silent` is `disable`, but for the events that cannot be stopped at one place. */
static __attribute__((noinline)) void *enter(void *code, void *if_silent, bool is_first)
{
    void *result;
    struct agent_thread *thread = begin(&result);
    if (!thread)
        return result;
    struct trace_function function = function_of_code(thread, code);
    if (unlikely(agent.settings.filter.marks) && !(function.flags & FUNCTION_RENAMES_THREAD) &&
        skips_entry(thread, function)) {
        result = if_silent;
    } else {
        void *frame = python_current_frame(python_thread_state(thread));
        python_enter(thread, frame, code, frame_caller(frame), function);
        if (is_first && function.flags & FUNCTION_IS_COROUTINE)
            coroutine_start(thread, frame, function);
    }
    agent_release(thread);
    return result;
}

static __attribute__((noinline)) void *leave(void *code, const void *value, void *if_silent,
                                             bool is_last)
{
    void *result;
    struct agent_thread *thread = begin(&result);
    if (!thread)
        return result;
    void *frame = python_current_frame(python_thread_state(thread));
    if (unlikely(agent.settings.filter.marks) && !is_frame_of(python_top(thread), frame) &&
        can_be_silenced(function_of_code(thread, code))) {
        result = if_silent;
    } else {
        if (is_last && FIELD(int, code, python.objects.code_flags) & CODE_IS_COROUTINE)
            coroutine_finish(thread, frame, function_of_code(thread, code));
        python_exit(thread, frame, value);
    }
    agent_release(thread);
    return result;
}

/* The usual entry and exit have paths of their own, which call nothing and save no register. */
abi_inline bool enter_fast_path(struct agent_thread *thread, void *code)
{
    const struct agent_frame *top = thread->top;
    if (unlikely(top->kind < FRAME_OF_PYTHON || thread->ring.head >= thread->ring.fast_limit))
        return false;
    void *frame = python_current_frame(thread->python_state);
    struct trace_function function = table_get(code_key(code));
    if (unlikely(!frame || !agent_can_enter_bare(thread, function) ||
                 !stands_for(top, frame_caller(frame))))
        return false;
    agent_enter_bare(thread, function, FRAME_OF_PYTHON, (uintptr_t)frame, trace_ticks())->spare =
        (uintptr_t)code;
    return true;
}

abi_inline bool leave_fast_path(struct agent_thread *thread, void *code)
{
    const struct agent_frame *top = thread->top;
    if (unlikely(top->kind != FRAME_OF_PYTHON || top->spare != (uintptr_t)code ||
                 top->function.flags || !agent_can_exit_bare(thread) ||
                 top->key != (uintptr_t)python_current_frame(thread->python_state)))
        return false;
    agent_exit_bare(thread, trace_ticks());
    return true;
}

abi_inline void *take_entry(void *code, bool is_first)
{
    struct agent_thread *thread = agent_hold_if_free();
    bool is_done = thread && enter_fast_path(thread, code);
    if (likely(thread))
        agent_release(thread);
    return likely(is_done) ? python.api.none : enter(code, python.disable, is_first);
}

abi_inline void *take_exit(void *const *arguments, bool is_last)
{
    struct agent_thread *thread = agent_hold_if_free();
    bool is_done = thread && leave_fast_path(thread, arguments[0]);
    if (likely(thread))
        agent_release(thread);
    return likely(is_done) ? python.api.none
                           : leave(arguments[0], arguments[2], python.disable, is_last);
}

/* Each gets the code object and an offset, and then a value or a callable. */
static VECTORCALL(on_start)
{
    return take_entry(arguments[0], true);
}

static VECTORCALL(on_resume)
{
    return take_entry(arguments[0], false);
}

static VECTORCALL(on_throw)
{
    return enter(arguments[0], python.api.none, false);
}

static VECTORCALL(on_return)
{
    return take_exit(arguments, true);
}

static VECTORCALL(on_yield)
{
    return take_exit(arguments, false);
}

static VECTORCALL(on_unwind)
{
    return leave(arguments[0], NULL, python.api.none, true);
}

static bool skips_calls_in(struct agent_thread *thread, void *code)
{
    restart_events_if_needed(thread);
    struct trace_function function = function_of_code(thread, code);
    bool is_unselected = unselected.is_disabled && agent.settings.options & TRACE_ONLY_PYTHON;
    return (function.marks & CALL_MARK_NEVER || is_unselected) && can_be_silenced(function);
}

static bool stays_disabled(struct agent_thread *thread, struct trace_function callable)
{
    if (unselected.is_disabled && callable.marks & CALL_MARK_ONLY)
        restart_events(thread);
    return unselected.is_disabled;
}

static __attribute__((noinline)) void *take_call(void *code, void *callable, void *first)
{
    void *result;
    struct agent_thread *thread = begin(&result);
    if (!thread)
        return result;
    struct trace_function function;
    if (unlikely(agent.settings.filter.marks) && skips_calls_in(thread, code))
        result = python.disable;
    else if (function_of_callable(thread, callable, first, &function) &&
             !stays_disabled(thread, function))
        python_enter_callable(thread, python_current_frame(python_thread_state(thread)), function);
    agent_release(thread);
    return result;
}

static VECTORCALL(on_call)
{
    if (type_of(arguments[2]) == python.api.function_type && !python_history.has_silenced_never &&
        !(unselected.is_disabled && agent.settings.options & TRACE_ONLY_PYTHON))
        return python.api.none;
    return take_call(arguments[0], arguments[2], arguments[3]);
}

abi_inline void *leave_callable(bool has_raised)
{
    void *result;
    struct agent_thread *thread = begin(&result);
    if (!thread)
        return result;
    if (!unselected.is_disabled)
        python_exit_callable(thread, python_current_frame(python_thread_state(thread)), has_raised);
    agent_release(thread);
    return result;
}

static VECTORCALL(on_c_return)
{
    return leave_callable(false);
}

static VECTORCALL(on_c_raise)
{
    return leave_callable(true);
}

static bool hook(struct python_interpreter *interpreter)
{
    bool libcalls = agent.settings.options & TRACE_LIBCALLS;
    const struct tool_callbacks callbacks = {
        on_start,
        on_resume,
        on_throw,
        on_return,
        on_yield,
        on_unwind,
        libcalls ? on_call : NULL,
        libcalls ? on_c_return : NULL,
        libcalls ? on_c_raise : NULL,
    };
    const struct python_api *api = &python.api;
    return (interpreter->is_watched = interpreter->is_watched || functions_start()) &&
           (interpreter->qualname_string = api->intern("__qualname__")) &&
           (interpreter->name_string = api->intern("__name__")) &&
           (interpreter->module_string = api->intern("__module__")) &&
           tool_set(interpreter, &callbacks, events_of_trace());
}

void monitoring_start(struct agent_thread *thread, struct python_interpreter *interpreter)
{
    events_set(interpreter, events_of_trace());
    interpreter->is_hooked = hook(interpreter);
    if (interpreter->is_hooked)
        return;
    python.api.clear_error();
    agent_note(thread, "Python calls are not traced: sys.monitoring refused the agent; it needs "
                       "tool id 3 or 4, and a code watcher");
}

void monitoring_attach(struct agent_thread *thread, struct python_interpreter *interpreter)
{
    if (interpreter->is_watched) {
        monitoring_detach(interpreter);
        restart_events(thread);
        thread->is_calling_out = true;
    }
    monitoring_start(thread, interpreter);
}

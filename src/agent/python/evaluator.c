#include "agent/python/evaluator.h"

#include "agent/python/c_stack.h"
#include "agent/python/calls.h"
#include "agent/python/coroutines.h"
#include "agent/python/events.h"
#include "agent/python/speed.h"

enum {
    CHAIN_COUNT = 8,
    SHALLOW_DEPTH = 16, /* calls that any stack has room for */
    STACK_SHARE = 16,   /* the evaluator is used in one part in so many of a stack */
};

/* Which of the agent's profile functions a thread state has says which of these comes after it. */
static profile_function *chained[CHAIN_COUNT];
static profile_function *const chaining[CHAIN_COUNT];

/* Until then, the evaluator has seen every Python call. */
static bool has_been_bypassed;

static void *evaluate(void *state, void *frame, int throws);
static void *evaluate_3_8(void *frame, int throws);

static void *own_evaluator(void)
{
    return python.layout.minor == 8 ? (void *)evaluate_3_8 : (void *)evaluate;
}

void *evaluator_get(const struct python_interpreter *interpreter)
{
    return python.layout.minor == 8
               ? FIELD(void *, interpreter->address, python.objects.interpreter_evaluator)
               : python.api.get_evaluator(interpreter->address);
}

void evaluator_set(const struct python_interpreter *interpreter, void *evaluator)
{
    if (python.layout.minor == 8)
        FIELD(void *, interpreter->address, python.objects.interpreter_evaluator) = evaluator;
    else
        python.api.set_evaluator(interpreter->address, evaluator);
}

/* As sys.setprofile does it, but sys.getprofile goes on giving what the program set. */
static void set_profile(void *state, profile_function *function)
{
    hooks_of(state)->profile = function;
    hooks_update(state);
}

static __attribute__((noinline)) void add_profile(void *state)
{
    profile_function *present = hooks_of(state)->profile;
    for (size_t i = 0; i < CHAIN_COUNT; i++) {
        if (present == chaining[i])
            return;
    }
    size_t i = present != NULL;
    while (i < CHAIN_COUNT && chained[i] && chained[i] != present)
        i++;
    if (i < CHAIN_COUNT) {
        chained[i] = present;
        set_profile(state, chaining[i]);
    }
}

static void remove_profile(void *state)
{
    for (size_t i = 0; i < CHAIN_COUNT; i++) {
        if (hooks_of(state)->profile == chaining[i])
            set_profile(state, chained[i]);
    }
}

static void *first_thread_state(const struct python_interpreter *interpreter)
{
    return FIELD(void *, interpreter->address, python.layout.interpreter_threads);
}

/* Threads join the list at its head without the GIL, but those that ran Python leave it with it. */
static void add_profile_everywhere(const struct python_interpreter *interpreter)
{
    for (void *state = first_thread_state(interpreter); state;
         state = FIELD(void *, state, python.layout.thread_next))
        add_profile(state);
}

/* A profile function slows all of a frame's code down, so it is set only where it can be of use. */
static inline void update_profile(struct agent_thread *thread,
                                  const struct python_interpreter *interpreter, void *state)
{
    uint32_t options = agent.settings.options;
    bool is_needed = options & TRACE_LIBCALLS;
    if (unlikely(options & TRACE_FILTERED)) {
        call_scope scope = thread->top->scope;
        bool may_be_selected =
            agent.settings.filter.marks & CALL_MARK_ONLY && !(options & TRACE_ONLY_PYTHON);
        is_needed &= !(scope & CALL_SCOPE_NEVER) && (scope & CALL_SCOPE_LEVELS || may_be_selected);
        /* A callable that is open has to be seen to end. */
        is_needed |=
            !is_needed && options & TRACE_LIBCALLS && python_top(thread)->kind == FRAME_OF_CALLABLE;
    }
    if (unlikely(options & TRACE_LINES))
        events_update_trace_function(state);
    profile_function *present = hooks_of(state)->profile;
    if (is_needed || interpreter->is_bypassed) {
        if (unlikely(present != chaining[0]))
            add_profile(state);
    } else if (unlikely(present == chaining[0])) {
        set_profile(state, NULL);
    }
}

static void stop(struct python_interpreter *interpreter, void *state)
{
    remove_profile(state);
    if (!agent_is_wanted())
        wanted_events = 0;
    events_update_trace_function(state);
    if (!agent_is_wanted() && interpreter->is_hooked) {
        interpreter->is_hooked = false;
        if (evaluator_get(interpreter) == own_evaluator())
            evaluator_set(interpreter, interpreter->evaluator);
    }
}

static struct python_interpreter *interpreter_for(const void *state)
{
    void *address = interpreter_of(state);
    return likely(address == python.interpreters[0].address) ? &python.interpreters[0]
                                                             : python_interpreter_at(address);
}

/* NULL if there is nothing to record. */
static inline struct agent_thread *begin(struct python_interpreter *interpreter, void *state)
{
    struct agent_thread *thread = agent_hold();
    if (likely(thread && !thread->is_quiet))
        return thread;
    if (thread)
        agent_release(thread);
    if (!agent_is_wanted())
        stop(interpreter, state);
    return NULL;
}

static void take_function_event(struct agent_thread *thread, void *frame, int event, void *result)
{
    const struct agent_frame *top = python_top(thread);
    void *code = frame_code(frame);
    bool is_coroutine = FIELD(int, code, python.objects.code_flags) & CODE_IS_COROUTINE;
    if (event == EVENT_CALL && !is_frame_of(top, frame)) {
        python_enter(thread, frame, code, frame_caller(frame), function_of_code(thread, code));
        thread->top->is_evaluated = false;
        if (is_coroutine)
            coroutine_enter_step(thread, frame, function_of_code(thread, code));
    } else if (event == EVENT_RETURN && !(is_frame_of(top, frame) && top->is_evaluated)) {
        if (is_coroutine)
            coroutine_leave_step(thread, frame, function_of_code(thread, code), result);
        python_exit(thread, frame, result);
    }
}

static __attribute__((noinline)) void on_profile(int event, void *argument)
{
    struct agent_thread *thread = agent_hold();
    if (!thread)
        return;
    void *state = python_thread_state(thread), *frame = python_current_frame(state);
    struct python_interpreter *interpreter = interpreter_for(state);
    struct trace_function function;
    speed_check(thread);
    if (unlikely(!interpreter || thread->is_quiet)) {
        if (interpreter)
            stop(interpreter, state);
    } else if (event == EVENT_CALL || event == EVENT_RETURN) {
        take_function_event(thread, frame, event, argument);
    } else if (event != EVENT_C_CALL) {
        python_exit_callable(thread, frame, event == EVENT_C_EXCEPTION);
        if (unlikely(interpreter->is_bypassed)) /* that call may have started a thread */
            add_profile(first_thread_state(interpreter));
    } else if (agent.settings.options & TRACE_LIBCALLS &&
               function_of_callable(thread, argument, NULL, &function)) {
        python_enter_callable(thread, frame, function);
    }
    agent_release(thread);
}

static inline int profile(size_t index, void *object, void *frame, int event, void *argument)
{
    if (event >= EVENT_C_CALL || unlikely(has_been_bypassed))
        on_profile(event, argument);
    return index ? chained[index](object, frame, event, argument) : 0;
}

#define CHAINING(index)                                                                            \
    static int profile_##index(void *object, void *frame, int event, void *argument)               \
    {                                                                                              \
        return profile(index, object, frame, event, argument);                                     \
    }

CHAINING(0)
CHAINING(1)
CHAINING(2)
CHAINING(3)
CHAINING(4)
CHAINING(5)
CHAINING(6)
CHAINING(7)

static profile_function *const chaining[CHAIN_COUNT] = {
    profile_0, profile_1, profile_2, profile_3, profile_4, profile_5, profile_6, profile_7,
};

bool evaluator_is_too_deep(void)
{
    if (python.layout.minor != 11)
        return false;
    c_stack_find();
    return c_stack_is_deeper_than(4);
}

/*
 * A deep recursion that works without the agent must work with it, so there the profile function
 * takes over, which leaves nothing on the C stack. 3.11 runs Python's calls of Python without
 * recursing in C, but only if there is no evaluator, so that is removed until this call returns.
 */
static __attribute__((noinline)) bool bypass_if_deep(struct agent_thread *thread,
                                                     struct python_interpreter *interpreter)
{
    thread->is_calling_out = true;
    c_stack_find();
    bool bypasses = python.layout.minor == 11 && c_stack_is_deeper_than(STACK_SHARE) &&
                    evaluator_get(interpreter) == own_evaluator();
    if (bypasses) {
        interpreter->is_bypassed = has_been_bypassed = true;
        evaluator_set(interpreter, interpreter->evaluator);
        add_profile_everywhere(interpreter);
    }
    thread->is_calling_out = false;
    return bypasses;
}

static __attribute__((noinline)) void end_bypass(struct agent_thread *thread,
                                                 struct python_interpreter *interpreter)
{
    thread->is_calling_out = true;
    if (evaluator_get(interpreter) == interpreter->evaluator) {
        interpreter->is_bypassed = false;
        evaluator_set(interpreter, own_evaluator());
    }
    thread->is_calling_out = false;
}

static __attribute__((noinline)) void *evaluate_traced(void *state, void *frame, int throws)
{
    struct python_interpreter *interpreter = interpreter_for(state);
    if (unlikely(!interpreter)) /* something gave the agent's evaluator to another interpreter */
        return evaluator_pass_on(&python.interpreters[0], state, frame, throws);
    void *code = frame_code(frame);
    struct agent_thread *thread =
        evaluator_sees_call(state, frame, code) ? begin(interpreter, state) : NULL;
    if (!thread)
        return evaluator_pass_on(interpreter, state, frame, throws);

    speed_check(thread);
    struct trace_function function = function_of_code(thread, code);
    python_enter(thread, frame, code, python_current_frame(state), function);
    thread->top->is_evaluated = true;
    if (unlikely(function.flags & FUNCTION_IS_COROUTINE))
        coroutine_enter_step(thread, frame, function);
    bool has_bypassed = thread->top - thread->frames > SHALLOW_DEPTH &&
                        (!c_stack_size || c_stack_is_deeper_than(STACK_SHARE)) &&
                        bypass_if_deep(thread, interpreter);
    update_profile(thread, interpreter, state);
    agent_release(thread);

    void *result = evaluator_pass_on(interpreter, state, frame, throws);

    if (!(thread = begin(interpreter, state)))
        return result;
    if (unlikely(function.flags & FUNCTION_IS_COROUTINE)) /* whose frame outlasts this call */
        coroutine_leave_step(thread, frame, function, result);
    const struct agent_frame *top = thread->top;
    if (likely(top->key == (uintptr_t)frame && top->kind == FRAME_OF_PYTHON && result &&
               !top->function.flags))
        python_exit_top(thread);
    else
        python_exit_unlinked(thread, frame, python_current_frame(state), result);
    if (unlikely(has_bypassed))
        end_bypass(thread, interpreter);
    update_profile(thread, interpreter, state);
    agent_release(thread);
    return result;
}

struct evaluation {
    const struct python_interpreter *interpreter;
    void *state, *frame;
    int throws;
};

static void *pass_on(void *context)
{
    const struct evaluation *call = context;
    return evaluator_pass_on(call->interpreter, call->state, call->frame, call->throws);
}

/* To switch, greenlet copies the stretch between two addresses, which must be in one stack. */
static bool may_leave_stack(void)
{
    void *modules = python.api.sys_object("modules");
    return modules && !python.api.dict_item(modules, "greenlet");
}

static __attribute__((noinline)) void *
evaluate_on_extension(const struct python_interpreter *interpreter, void *state, void *frame,
                      int throws)
{
    return c_stack_call_on_extension(pass_on,
                                     &(struct evaluation){interpreter, state, frame, throws});
}

/*
 * Before 3.11 the agent leaves nothing on the stack if each call on the way to the interpreter is a
 * tail call. But under any profile function the interpreter itself takes a twelfth more, so a
 * recursion that would just have fitted ends on an extension.
 */
static __attribute__((noinline)) void *evaluate_deep(void *state, void *frame, int throws)
{
    const struct python_interpreter *interpreter = interpreter_for(state);
    if (!interpreter || !agent_is_wanted())
        return evaluate_traced(state, frame, throws);
    has_been_bypassed = true;
    if (agent.settings.options & TRACE_LINES)
        events_update_trace_function(state);
    add_profile(state);
    if (c_stack_is_nearly_full() && may_leave_stack())
        return evaluate_on_extension(interpreter, state, frame, throws);
    return evaluator_pass_on(interpreter, state, frame, throws);
}

static void *evaluate(void *state, void *frame, int throws)
{
    if (python.layout.minor < 11 && unlikely(c_stack_is_deeper_than(STACK_SHARE)))
        return evaluate_deep(state, frame, throws);
    return evaluate_traced(state, frame, throws);
}

static void *evaluate_3_8(void *frame, int throws)
{
    struct agent_thread *thread = agent_hold();
    void *state = thread ? python_thread_state(thread) : python.api.thread_state();
    if (thread)
        agent_release(thread);
    return evaluate(state, frame, throws);
}

bool evaluator_is_alone(void *state)
{
    return hooks_of(state)->profile == chaining[0];
}

int evaluator_restore_profile(void *context)
{
    (void)context;
    void *state = python.api.thread_state();
    struct python_interpreter *interpreter = interpreter_for(state);
    struct agent_thread *thread = interpreter ? begin(interpreter, state) : NULL;
    if (thread) {
        update_profile(thread, interpreter, state);
        agent_release(thread);
    }
    return 0;
}

void evaluator_expect_profiler(struct agent_thread *thread)
{
    /* The end of the callable that does it will be reported to the new function alone. */
    const struct agent_frame *top = python_top(thread);
    if (top->kind == FRAME_OF_CALLABLE)
        python_exit_callable(thread, (void *)top->key, false);
    if (agent_is_wanted())
        python.api.add_pending_call(evaluator_restore_profile, NULL);
}

void evaluator_check(struct python_interpreter *interpreter)
{
    if (!interpreter->is_hooked || evaluator_get(interpreter) == own_evaluator())
        return;
    interpreter->is_bypassed = has_been_bypassed = true;
    add_profile_everywhere(interpreter);
}

void evaluator_start(struct agent_thread *thread, struct python_interpreter *interpreter)
{
    if (!functions_start()) {
        agent_note(thread, "Python calls are not traced: there is no memory for the agent");
        return;
    }
    events_set(interpreter, events_of_trace());
    interpreter->evaluator = evaluator_get(interpreter);
    evaluator_set(interpreter, own_evaluator());
    interpreter->is_hooked = true;
}

/* An evaluator that has come since may call the agent's, and so must not be called by it. */
void evaluator_attach(struct agent_thread *thread, struct python_interpreter *interpreter)
{
    if (!interpreter->evaluator || evaluator_get(interpreter) == interpreter->evaluator)
        evaluator_start(thread, interpreter);
    events_set(interpreter, events_of_trace());
    interpreter->is_hooked = interpreter->evaluator;
    interpreter->is_bypassed = false;
    evaluator_check(interpreter);
    if (interpreter->is_hooked && agent.settings.options & TRACE_LIBCALLS)
        add_profile_everywhere(interpreter);
}

void evaluator_detach(struct python_interpreter *interpreter)
{
    for (void *state = first_thread_state(interpreter); state;
         state = FIELD(void *, state, python.layout.thread_next))
        remove_profile(state);
    if (evaluator_get(interpreter) == own_evaluator())
        evaluator_set(interpreter, interpreter->evaluator);
    interpreter->is_hooked = false;
}

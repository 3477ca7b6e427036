#include "agent/python/probes.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

#include "abi/trace/trace_calls.h"
#include "agent/python/evaluator.h"
#include "agent/python/events.h"
#include "agent/python/providers.h"
#include "agent/python/tool.h"
#include "agent/ring.h"

enum {
    POLL_INTERVAL_NS = 100 * 1000 * 1000,
};

static struct python_interpreter *probed;
static bool has_providers, is_on;
static bool is_attached; /* so they end when pyweft does */

/* Held while the poller may be in the interpreter, which must not end meanwhile. */
static pthread_mutex_t interpreter_lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t poller_serial; /* a poller with another one stops */

static void *fire_from_monitoring(enum python_event event, void *const *arguments)
{
    int offset = (int)python.api.as_long(arguments[1]);
    if (wanted_events & event)
        events_fire_at(event, arguments[0], python.api.line_at(arguments[0], offset));
    return python.api.none;
}

static VECTORCALL(on_entry)
{
    return fire_from_monitoring(PYTHON_FUNCTION_ENTRY, arguments);
}

static VECTORCALL(on_exit_of_function)
{
    return fire_from_monitoring(PYTHON_FUNCTION_RETURN, arguments);
}

static void fire_from_frame(enum python_event event, void *code, const void *frame)
{
    const struct python_layout *layout = &python.layout;
    int offset = layout->minor == 11
                     ? (int)(FIELD(char *, frame, layout->frame_instruction) -
                             &FIELD(char, code, layout->code_bytecode))
                     : FIELD(int, frame, layout->frame_instruction) * (layout->minor == 10 ? 2 : 1);
    if (wanted_events & event)
        events_fire_at(event, code, python.api.line_at(code, offset));
}

static void *evaluate(void *state, void *frame, int throws);

static void *evaluate_3_8(void *frame, int throws)
{
    return evaluate(python.api.thread_state(), frame, throws);
}

static void update_evaluator(bool is_wanted)
{
    void *own = python.layout.minor == 8 ? (void *)evaluate_3_8 : (void *)evaluate;
    void *present = evaluator_get(probed);
    if (present == (is_wanted ? probed->evaluator : own))
        evaluator_set(probed, is_wanted ? own : probed->evaluator);
}

static void *evaluate(void *state, void *frame, int throws)
{
    void *code = frame_code(frame);
    if (!evaluator_sees_call(state, frame, code))
        return evaluator_pass_on(probed, state, frame, throws);
    events_update_trace_function(state);
    bool is_deep = evaluator_is_too_deep();
    if (is_deep)
        update_evaluator(false);
    fire_from_frame(PYTHON_FUNCTION_ENTRY, code, frame);
    void *result = evaluator_pass_on(probed, state, frame, throws);
    fire_from_frame(PYTHON_FUNCTION_RETURN, code, frame);
    if (is_deep)
        update_evaluator(wanted_events & (PYTHON_FUNCTIONS | PYTHON_LINE));
    return result;
}

static void apply(uint32_t events)
{
    events_set(probed, events);
    if (python.layout.minor >= 12) {
        struct tool_callbacks callbacks = {0};
        if (events & PYTHON_FUNCTION_ENTRY)
            callbacks.start = callbacks.resume = callbacks.throw = on_entry;
        if (events & PYTHON_FUNCTION_RETURN)
            callbacks.leave = callbacks.yield = callbacks.unwind = on_exit_of_function;
        if (!tool_set(probed, &callbacks, events))
            python.api.clear_error();
        return;
    }
    update_evaluator(events & (PYTHON_FUNCTIONS | PYTHON_LINE));
    for (void *state = FIELD(void *, probed->address, python.layout.interpreter_threads); state;
         state = FIELD(void *, state, python.layout.thread_next))
        events_update_trace_function(state);
}

/* With interpreter_lock held. */
static void turn_off(void)
{
    int gil = python.api.ensure_gil();
    is_on = false;
    poller_serial++;
    apply(0);
    if (probed->tool)
        tool_free(probed);
    python.api.release_gil(gil);
}

void probes_leave(void)
{
    pthread_mutex_lock(&interpreter_lock);
    if (is_on)
        turn_off();
    pthread_mutex_unlock(&interpreter_lock);
}

static void *poll_consumers(void *serial)
{
    agent_syscall(SYS_prctl, PR_SET_NAME, (long)"pyweft-probes", 0, 0, 0, 0);
    agent_self = AGENT_NO_THREAD;
    for (bool is_current = true; is_current;) {
        static const struct timespec interval = {.tv_nsec = POLL_INTERVAL_NS};
        if (agent_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&interval, 0, 0, 0) ==
            -EPERM)
            break;
        pthread_mutex_lock(&interpreter_lock);
        is_current = (uintptr_t)serial == poller_serial;
        uint32_t events = is_current ? providers_enabled_events() : 0;
        if (is_current && is_attached && !agent_is_wanted()) {
            turn_off();
        } else if (is_current && events != wanted_events) {
            int gil = python.api.ensure_gil();
            apply(events);
            python.api.release_gil(gil);
        }
        pthread_mutex_unlock(&interpreter_lock);
    }
    return NULL;
}

static bool start_poller(void)
{
    if (!sandbox_allows_all((const struct expected_call[]){THREAD_CALLS, {0}}))
        return false;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old); /* it must get none of the program's signals */
    pthread_t poller;
    bool has_started = pthread_create(&poller, NULL, poll_consumers, (void *)poller_serial) == 0;
    if (has_started)
        pthread_detach(poller);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return has_started;
}

static void *after_fork(void *self, void *arguments)
{
    (void)self, (void)arguments;
    if (is_on)
        start_poller();
    python.api.retain(python.api.none);
    return python.api.none;
}

static void reset_lock(void)
{
    interpreter_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void *before_exit(void *self, void *arguments)
{
    (void)self, (void)arguments;
    void *state = python.api.save_thread();
    pthread_mutex_lock(&interpreter_lock);
    poller_serial++;
    is_on = false;
    pthread_mutex_unlock(&interpreter_lock);
    python.api.restore_thread(state);
    python.api.retain(python.api.none);
    return python.api.none;
}

/* Calls MODULE.FUNCTION with the callback, as the keyword argument if that is named. */
static bool register_with(const char *module_name, const char *function_name, const char *keyword,
                          struct method_definition *definition)
{
    const struct python_api *api = &python.api;
    void *module = api->import(module_name), *result = NULL;
    void *function = module ? api->get_attribute(module, function_name) : NULL;
    void *callback = function ? api->new_builtin(definition, NULL, NULL) : NULL;
    void *positional = callback ? api->build(keyword ? "()" : "(O)", callback) : NULL;
    void *named = positional && keyword ? api->build("{sO}", keyword, callback) : NULL;
    if (positional && (named || !keyword))
        result = api->call(function, positional, named);
    void *held[] = {result, named, positional, callback, function, module};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        api->release(held[i]);
    api->clear_error();
    return result;
}

void probes_start(struct agent_thread *thread, struct python_interpreter *interpreter,
                  bool attaches)
{
    static struct method_definition at_fork = {"pyweft", after_fork, METHOD_TAKES_TUPLE, NULL};
    static struct method_definition at_exit = {"pyweft", before_exit, METHOD_TAKES_TUPLE, NULL};
    if (interpreter->id != 0)
        return;
    if (!probed)
        pthread_atfork(NULL, NULL, reset_lock);
    if (!probed || attaches)
        has_providers = providers_load(thread);
    probed = interpreter;
    if (python.layout.minor < 12)
        interpreter->evaluator = evaluator_get(interpreter);
    if (!has_providers)
        return;
    is_on = true;
    is_attached = attaches;
    if (!interpreter->is_probed)
        interpreter->is_probed =
            register_with("atexit", "register", NULL, &at_exit) &&
            register_with("posix", "register_at_fork", "after_in_child", &at_fork);
    if (!interpreter->is_probed || !start_poller())
        agent_note(
            thread,
            "only probes that are enabled now will fire: the agent could not start its thread");
    apply(providers_enabled_events());
}

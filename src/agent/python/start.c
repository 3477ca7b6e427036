/*
 * An audit hook is the only thing that can be given to CPython before it starts, and no option
 * switches it off. Each interpreter is hooked at its first audited event once it has its streams,
 * which is just before it imports `site`.
 */
#include "agent/python/start.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

#include "agent/python/calibration.h"
#include "agent/python/calls.h"
#include "agent/python/concat.h"
#include "agent/python/evaluator.h"
#include "agent/python/events.h"
#include "agent/python/hidden.h"
#include "agent/python/monitoring.h"
#include "agent/python/nanobind_calls.h"
#include "agent/python/patterns.h"
#include "agent/python/probes.h"
#include "agent/python/setprofile.h"
#include "agent/ring.h"

enum {
    RAW_DOMAIN = 0
};

static bool is_loaded;

/* The interpreter's record of the audit hook, until it has been moved. */
static struct {
    struct raw_allocator allocator;
    void *address;
    size_t size;
} entry;

static void *note_entry(void *context, size_t size)
{
    entry.size = size;
    return entry.address = entry.allocator.allocate(context, size);
}

/*
 * The record is freed at exit by the allocator of that time, which under -X dev is not the one that
 * made it, and ends the process for that. So it is replaced by a copy from the final allocator.
 */
static void move_entry(void)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    void *old = entry.address;
    entry.address = NULL;
    if (!dladdr1(python.api.runtime, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    void **words = python.api.runtime;
    for (size_t i = 0; i < symbol->st_size / sizeof *words; i++) {
        void *copy = words[i] == old ? python.api.raw_malloc(entry.size) : NULL;
        if (copy) {
            words[i] = memcpy(copy, old, entry.size);
            return;
        }
    }
}

/* The place of an interpreter that has gone is taken by the next at its address. */
static struct python_interpreter *add_interpreter(void *address, int64_t id)
{
    agent_lock(LOCK_PYTHON);
    struct python_interpreter *interpreter = python_interpreter_at(address);
    for (size_t i = 0; !interpreter && i < INTERPRETER_LIMIT; i++) {
        if (!python.interpreters[i].address)
            interpreter = &python.interpreters[i];
    }
    if (interpreter)
        *interpreter = (struct python_interpreter){.address = address, .id = id};
    agent_unlock(LOCK_PYTHON);
    return interpreter;
}

static void hook_if_new(struct agent_thread *thread)
{
    void *address = interpreter_of(python.api.thread_state());
    int64_t id = python.api.interpreter_id(address);
    struct python_interpreter *interpreter = python_interpreter_at(address);
    if (interpreter && interpreter->id == id) {
        if (python.layout.minor < 12)
            evaluator_check(interpreter);
        return;
    }
    if (entry.address)
        move_entry();
    if (!python.api.sys_object("stderr") || !python.api.sys_object("__stdout__") ||
        !agent_is_wanted())
        return;
    interpreter = add_interpreter(address, id);
    if (!interpreter) {
        agent_note(thread, "a process has too many subinterpreters, and some are not traced");
        return;
    }
    concat_start();
    if (agent.settings.options & TRACE_PROBES) {
        probes_start(thread, interpreter, false);
        return;
    }
    setprofile_wrap();
    struct calibration calibration = {0};
    if (id == 0) /* subinterpreters have the same costs as the main one */
        calibration_begin(thread, &calibration);
    if (python.layout.minor >= 12)
        monitoring_start(thread, interpreter);
    else
        evaluator_start(thread, interpreter);
    calibration_end(thread, &calibration);
}

static void add_audit_hook(void);

/* A program that embeds Python may start it again, and the end clears the audit hooks. */
static void prepare_for_restart(void)
{
    for (size_t i = 0; i < INTERPRETER_LIMIT; i++)
        python.interpreters[i].address = NULL;
    struct agent_thread *thread = agent_is_wanted() ? agent_hold() : NULL;
    if (!thread)
        return;
    thread->is_calling_out = true;
    add_audit_hook();
    thread->is_calling_out = false;
    agent_release(thread);
}

static void note_end(void)
{
    if (entry.address)
        move_entry();
    python.api.at_exit(prepare_for_restart);
}

static int on_audit(const char *event, void *arguments, void *context)
{
    (void)context;
    if (wanted_events & PYTHON_AUDIT)
        events_take_audit(event, arguments);
    if (agent_text_is(event, "import"))
        events_note_import(arguments);
    bool changes_hooks = python.layout.minor < 12 && !(agent.settings.options & TRACE_PROBES) &&
                         agent_text_is(event, "sys.setprofile");
    if (!changes_hooks && !agent_text_is(event, "import") && !agent_text_is(event, "exec") &&
        !agent_text_is(event, "sys.settrace") &&
        !agent_text_is(event, "cpython._PySys_ClearAuditHooks"))
        return 0;
    struct agent_thread *thread = agent_hold();
    if (!thread)
        return 0;
    thread->is_calling_out = true;
    if (changes_hooks)
        evaluator_expect_profiler(thread);
    else if (event[0] != 'c')
        hook_if_new(thread);
    else
        note_end();
    thread->is_calling_out = false;
    agent_release(thread);
    return 0;
}

static void add_audit_hook(void)
{
    python.api.get_allocator(RAW_DOMAIN, &entry.allocator);
    struct raw_allocator noting = entry.allocator;
    noting.allocate = note_entry;
    python.api.set_allocator(RAW_DOMAIN, &noting);
    python.api.add_audit_hook(on_audit, NULL);
    python.api.set_allocator(RAW_DOMAIN, &entry.allocator);
}

static bool find_anywhere(struct agent_thread *thread)
{
    return python_find_exported(thread) || python_find_hidden(thread, 0);
}

void python_start(struct agent_thread *thread)
{
    if (find_anywhere(thread) && patterns_compile())
        add_audit_hook();
    is_loaded = true;
}

/* Function ids and what was learnt about filters are good for one trace only. */
static void hook_running(struct agent_thread *thread)
{
    void *address = interpreter_of(python.api.thread_state());
    struct python_interpreter *interpreter = python_interpreter_at(address);
    if (!interpreter)
        interpreter = add_interpreter(address, python.api.interpreter_id(address));
    if (!interpreter || !patterns_compile())
        return;
    table_clear();
    python_history = (struct python_history){0};
    concat_start();
    if (agent.settings.options & TRACE_PROBES) {
        (python.layout.minor >= 12 ? monitoring_detach : evaluator_detach)(interpreter);
        probes_start(thread, interpreter, true);
        return;
    }
    setprofile_wrap();
    nanobind_calls_hook();
    struct calibration calibration;
    calibration_begin(thread, &calibration);
    if (python.layout.minor >= 12)
        monitoring_attach(thread, interpreter);
    else
        evaluator_attach(thread, interpreter);
    calibration_end(thread, &calibration);
}

void python_attach(struct agent_thread *thread)
{
    if (!find_anywhere(thread))
        return;
    if (!python.api.is_initialized()) {
        agent_note(thread,
                   "Python calls are not traced: the interpreter has not started, or has ended");
        return;
    }
    probes_leave();
    int state = python.api.ensure_gil();
    if (agent_is_wanted())
        hook_running(thread);
    thread->is_calling_out = true;
    python.api.release_gil(state);
}

/*
 * The start-up code of every library calls this function if there is one. Unlike a wrapper of
 * dlopen, that changes nothing about how libraries are searched for.
 */
agent_export void __gmon_start__(void);

void __gmon_start__(void)
{
    struct agent_thread *thread = is_loaded && !python.is_found ? agent_hold() : NULL;
    if (!thread)
        return;
    thread->is_calling_out = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* errno is a call of libc, which may be traced */
    int saved_errno = errno;
    if (python_find_hidden(thread, (uintptr_t)__builtin_return_address(0)) && patterns_compile())
        add_audit_hook();
    errno = saved_errno;
    thread->is_calling_out = false;
    agent_release(thread);
}

#include "agent/python/events.h"

#include "agent/python/calls.h"
#include "agent/python/nanobind_calls.h"
#include "agent/python/object.h"
#include "agent/python/providers.h"
#include "agent/python/speed.h"

enum {
    NAME_SIZE = 512,
    FILE_SIZE = 2048,
};

uint32_t wanted_events;

static uint32_t extension_loads;

static agent_thread_local struct {
    uint64_t ticks;
    long generation;
} collection;

uint32_t events_of_trace(void)
{
    uint32_t options = agent.settings.options;
    return (options & TRACE_LINES ? PYTHON_LINE : 0) |
           (options & TRACE_EVENTS ? PYTHON_GC | PYTHON_IMPORTS | PYTHON_AUDIT | PYTHON_EXCEPTION
                                   : 0);
}

static bool is_probing(void)
{
    return agent.settings.options & TRACE_PROBES;
}

static const char *text_of(const void *string, char *buffer, size_t size)
{
    bool is_str = string && type_body_of(string)->flags & TYPE_OF_STR;
    buffer[is_str ? python_copy_string(string, buffer, size - 1) : 0] = '\0';
    return buffer;
}

static void *item_of(const void *tuple, intptr_t index)
{
    return index < FIELD(intptr_t, tuple, python.objects.size)
               ? (&FIELD(void *, tuple, python.objects.tuple_items))[index]
               : NULL;
}

/* Holds the thread. Returns NULL if the filters drop the current function, or so short an event. */
static struct agent_thread *begin_recording(uint64_t ticks)
{
    struct agent_thread *thread = is_probing() ? NULL : agent_hold();
    if (!thread)
        return NULL;
    const struct call_filter *filter = &agent.settings.filter;
    bool is_kept =
        !thread->is_quiet && ticks >= filter->threshold && !(filter->marks & CALL_MARK_CALLERS);
    if (is_kept && agent.settings.options & TRACE_FILTERED) {
        is_kept =
            thread->top->scope & CALL_SCOPE_LEVELS &&
            !(python_history.has_silenced_never &&
              python_follow(thread,
                            skip_entry_frames(python_current_frame(python_thread_state(thread)))));
    }
    if (is_kept)
        return thread;
    agent_release(thread);
    return NULL;
}

static void record(enum trace_event_kind kind, uint64_t start, uint64_t end, const char *name,
                   long first, long second)
{
    struct agent_thread *thread = begin_recording(end - start);
    if (!thread)
        return;
    struct {
        struct trace_event head;
        char name[NAME_SIZE];
    } event;
    event.head = (struct trace_event){end, {first, second}};
    size_t size = agent_length(name, sizeof event.name);
    agent_copy(event.name, name, size);
    if (!ring_put(thread,
                  (struct trace_record){start, kind, TRACE_EVENT, 0, sizeof event.head + size},
                  &event))
        ring_count_loss(thread, start, false);
    agent_release(thread);
}

void events_fire_at(enum python_event event, void *code, int line)
{
    char file[FILE_SIZE], name[NAME_SIZE];
    void **strings = &FIELD(void *, code, python.layout.code_file); /* co_name comes next */
    providers_fire(&(struct probe_firing){event, text_of(strings[0], file, sizeof file),
                                          text_of(strings[1], name, sizeof name), line, NULL});
}

static void take_line(void *code, int line)
{
    if (line < 0)
        return;
    if (is_probing()) {
        events_fire_at(PYTHON_LINE, code, line);
        return;
    }
    struct agent_thread *thread = agent_hold();
    if (!thread)
        return;
    speed_check(thread);
    void *frame = python_current_frame(python_thread_state(thread));
    if (!is_frame_of(thread->top, frame))
        python_follow(thread, frame);
    const struct agent_frame *top = python_top(thread);
    struct trace_record mark = {trace_ticks(), (uint32_t)line, TRACE_LINE, 0, 0};
    if (is_frame_of(top, frame) && top->state & FRAME_WRITTEN && thread->ring.slot &&
        !ring_put(thread, mark, NULL))
        ring_count_loss(thread, mark.ticks, false);
    agent_release(thread);
}

VECTORCALL(events_on_line)
{
    take_line(arguments[0], (int)python.api.as_long(arguments[1]));
    return python.api.none;
}

/* As for sys.settrace, a line starts again when a loop jumps back within it. */
VECTORCALL(events_on_jump)
{
    int from = (int)python.api.as_long(arguments[1]), to = (int)python.api.as_long(arguments[2]);
    int line = to <= from ? python.api.line_at(arguments[0], to) : -1;
    if (line < 0 || line != python.api.line_at(arguments[0], from))
        return python.disable;
    take_line(arguments[0], line);
    return python.api.none;
}

/* It is reported in each frame that it passes. Where it was raised, its traceback has one entry. */
VECTORCALL(events_on_raise)
{
    void *traceback = python.api.traceback_of(arguments[2]);
    if (!traceback || !*BODY(void *, traceback)) {
        uint64_t now = trace_ticks();
        record(EVENT_OF_EXCEPTION, now, now, type_body_of(arguments[2])->name, 0, 0);
    }
    python.api.release(traceback);
    return python.api.none;
}

static int on_trace(void *object, void *frame, int event, void *argument)
{
    (void)object, (void)argument;
    if (!(wanted_events & PYTHON_LINE))
        events_update_trace_function(python.api.thread_state());
    else if (event == EVENT_LINE)
        take_line(frame_code(python_current_frame(python.api.thread_state())),
                  python.api.frame_line(frame));
    return 0;
}

void events_update_trace_function(void *state)
{
    struct hooks *hooks = hooks_of(state);
    profile_function *wanted = wanted_events & PYTHON_LINE ? on_trace : NULL;
    if (hooks->trace == wanted || (hooks->trace && hooks->trace != on_trace))
        return;
    /* Before 3.10 the interpreter counts the threads that have one, so its API must be used. */
    if (python.layout.minor >= 10) {
        hooks->trace = wanted;
        hooks_update(state);
    } else if (state == python.api.thread_state()) {
        python.api.set_trace(wanted, NULL);
    }
}

void events_take_audit(const char *name, void *arguments)
{
    if (is_probing()) {
        providers_fire(&(struct probe_firing){PYTHON_AUDIT, .name = name, .object = arguments});
        return;
    }
    uint64_t now = trace_ticks();
    record(EVENT_OF_AUDIT, now, now, name, 0, 0);
}

/* The loader of extensions is alone in giving the file. */
void events_note_import(void *arguments)
{
    const void *file = item_of(arguments, 1);
    if (python.layout.minor < 12 && file && file != python.api.none)
        extension_loads++;
}

static long number_in(void *dict, const char *key)
{
    void *value = type_of(dict) == python.api.dict_type ? python.api.dict_item(dict, key) : NULL;
    return value && type_of(value) == python.api.int_type ? python.api.as_long(value) : -1;
}

/* gc.callbacks gives it "start" or "stop", and a dict. */
static void *on_collection(void *self, void *arguments)
{
    (void)self;
    char phase[4];
    void *facts = item_of(arguments, 1);
    if (facts && text_of(item_of(arguments, 0), phase, sizeof phase)[0] && phase[2] == 'a') {
        collection.generation = number_in(facts, "generation");
        if (is_probing())
            providers_fire(
                &(struct probe_firing){PYTHON_GC_START, .number = collection.generation});
        collection.ticks = trace_ticks();
    } else if (facts && collection.ticks) {
        uint64_t end = trace_ticks();
        long collected = number_in(facts, "collected");
        if (is_probing())
            providers_fire(&(struct probe_firing){PYTHON_GC_DONE, .number = collected});
        record(EVENT_OF_GC, collection.ticks, end, "", collection.generation, collected);
        collection.ticks = 0;
    }
    python.api.retain(python.api.none);
    return python.api.none;
}

/* Stands in for importlib's _find_and_load, which is `original`. */
static void *on_import(void *original, void *arguments)
{
    char name[NAME_SIZE];
    text_of(item_of(arguments, 0), name, sizeof name);
    struct python_interpreter *own = python_current_interpreter();
    if (own && !is_probing() && !agent_is_wanted())
        events_set(own, 0); /* here, unlike in the evaluator, no exception is under way */
    void *modules = python.api.sys_object("modules");
    if (modules && type_of(modules) == python.api.dict_type && python.api.dict_item(modules, name))
        return python.api.call(original, arguments, NULL);
    if (is_probing())
        providers_fire(&(struct probe_firing){PYTHON_IMPORT_START, .name = name});
    uint64_t start = trace_ticks();
    uint32_t earlier_loads = extension_loads;
    void *module = python.api.call(original, arguments, NULL);
    if (module && extension_loads != earlier_loads)
        nanobind_calls_hook();
    if (is_probing())
        providers_fire(
            &(struct probe_firing){PYTHON_IMPORT_DONE, .name = name, .number = !!module});
    if (wanted_events & PYTHON_IMPORTS)
        record(EVENT_OF_IMPORT, start, trace_ticks(), name, !!module, 0);
    return module;
}

static void set_gc_hook(struct python_interpreter *interpreter, bool is_wanted)
{
    static struct method_definition definition = {"pyweft", on_collection, METHOD_TAKES_TUPLE,
                                                  NULL};
    const struct python_api *api = &python.api;
    void *module = api->import("gc"),
         *list = module ? api->get_attribute(module, "callbacks") : NULL;
    if (is_wanted)
        interpreter->gc_hook = api->new_builtin(&definition, NULL, NULL);
    if (list && interpreter->gc_hook)
        api->release(
            api->call_method(list, is_wanted ? "append" : "remove", "O", interpreter->gc_hook));
    if (!is_wanted) {
        api->release(interpreter->gc_hook);
        interpreter->gc_hook = NULL;
    }
    api->clear_error();
    api->release(list);
    api->release(module);
}

/* Inside an instance method, so that no profiler takes it for a built-in function to count. */
static void set_import_hook(struct python_interpreter *interpreter, bool is_wanted)
{
    const struct python_api *api = &python.api;
    python.import_hook =
        (struct method_definition){"_find_and_load", on_import, METHOD_TAKES_TUPLE, NULL};
    void *module = api->import("_frozen_importlib"), *builtin = NULL, *wrapper = NULL;
    if (module && is_wanted &&
        (interpreter->original_import = api->get_attribute(module, python.import_hook.name)) &&
        (builtin = api->new_builtin(&python.import_hook, interpreter->original_import, NULL)) &&
        (wrapper = api->new_instance_method(builtin)))
        api->set_attribute(module, python.import_hook.name, wrapper);
    if (module && !is_wanted) {
        api->set_attribute(module, python.import_hook.name, interpreter->original_import);
        api->release(interpreter->original_import);
        interpreter->original_import = NULL;
    }
    api->clear_error();
    api->release(wrapper);
    api->release(builtin);
    api->release(module);
}

void events_set(struct python_interpreter *interpreter, uint32_t events)
{
    if (!(events & PYTHON_GC) != !interpreter->gc_hook)
        set_gc_hook(interpreter, events & PYTHON_GC);
    bool wants_imports = events & PYTHON_IMPORTS || nanobind_calls_are_wanted();
    if (wants_imports == !interpreter->original_import)
        set_import_hook(interpreter, wants_imports);
    wanted_events = events;
}

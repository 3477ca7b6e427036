#include "agent/python/tool.h"

#include "agent/python/events.h"

static void *do_nothing(void *self, void *arguments)
{
    (void)self;
    (void)arguments;
    return python.api.none;
}

/* A built-in function whose vectorcall is the callback itself, with nothing in between. */
static void *new_callback(vectorcall *function)
{
    static struct method_definition definition = {"pyweft", do_nothing, METHOD_TAKES_TUPLE, NULL};
    void *object = python.api.new_builtin(&definition, NULL, NULL);
    if (object)
        FIELD(vectorcall *, object, type_body_of(object)->vectorcall_offset) = function;
    return object;
}

/* Returns the event's bit, which differs between versions, or -1. */
static long register_callback(void *module, int tool, const char *name, vectorcall *function)
{
    const struct python_api *api = &python.api;
    void *bits = api->get_attribute(module, "events");
    void *bit = bits ? api->get_attribute(bits, name) : NULL;
    void *callback = bit ? new_callback(function) : NULL;
    long result = callback && python_succeeded(api->call_method(module, "register_callback", "iOO",
                                                                tool, bit, callback))
                      ? api->as_long(bit)
                      : -1;
    api->release(callback);
    api->release(bit);
    api->release(bits);
    return result;
}

/* Debuggers, coverage, cProfile and optimisers have ids of their own: 0, 1, 2 and 5. */
static bool take_id(void *module, struct python_interpreter *interpreter)
{
    for (int tool = 4; !interpreter->tool && tool >= 3; tool--) {
        if (python_succeeded(python.api.call_method(module, "use_tool_id", "is", tool, "pyweft")))
            interpreter->tool = tool;
    }
    return interpreter->tool;
}

bool tool_set(struct python_interpreter *interpreter, const struct tool_callbacks *callbacks,
              uint32_t events)
{
    const struct {
        const char *name;
        vectorcall *function;
    } table[] = {
        {"PY_START", callbacks->start},
        {"PY_RESUME", callbacks->resume},
        {"PY_THROW", callbacks->throw},
        {"PY_RETURN", callbacks->leave},
        {"PY_YIELD", callbacks->yield},
        {"PY_UNWIND", callbacks->unwind},
        {"CALL", callbacks->call},
        {"C_RETURN", callbacks->c_return},
        {"C_RAISE", callbacks->c_raise},
        {"LINE", events & PYTHON_LINE ? events_on_line : NULL},
        {"JUMP", events & PYTHON_LINE ? events_on_jump : NULL},
        {"RAISE", events & PYTHON_EXCEPTION ? events_on_raise : NULL},
    };
    void *module = python.api.sys_object("monitoring");
    if (!module || !take_id(module, interpreter) ||
        (!python.disable && !(python.disable = python.api.get_attribute(module, "DISABLE"))))
        return false;
    long all = 0;
    for (size_t i = 0; i < sizeof table / sizeof *table && all >= 0; i++) {
        if (table[i].function)
            all |= register_callback(module, interpreter->tool, table[i].name, table[i].function);
    }
    return all >= 0 && python_succeeded(python.api.call_method(module, "set_events", "il",
                                                               interpreter->tool, all));
}

void tool_free(struct python_interpreter *interpreter)
{
    void *module = python.api.sys_object("monitoring");
    if (!module)
        return;
    python_succeeded(python.api.call_method(module, "set_events", "ii", interpreter->tool, 0));
    python_succeeded(python.api.call_method(module, "free_tool_id", "i", interpreter->tool));
    interpreter->tool = 0;
}

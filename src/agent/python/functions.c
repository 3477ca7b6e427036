#include "agent/python/functions.h"

#include "agent/python/coroutines.h"
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/python/bindings.h"
#include "agent/python/object.h"
#include "agent/python/patterns.h"
#include "agent/python/thread_name.h"
#include "agent/ring.h"

enum {
    NAME_LIMIT = 1024,
    FILE_LIMIT = 4096,
    CODE_DESTROYED = 1, /* PY_CODE_EVENT_DESTROY */
    /* What the table holds, as an id, for a kind of callable. */
    CALLS_TRACED = 1,
    CALLS_IGNORED = 2,
};

struct definition {
    struct trace_definition head;
    char text[NAME_LIMIT + FILE_LIMIT];
};

/* One that is too long ends in "...". `text` has room for a character more. */
static uint32_t copy_name(void *name, char *text)
{
    uint32_t size = python_copy_string(name, text, NAME_LIMIT + 4);
    if (size <= NAME_LIMIT)
        return size;
    size = python_copy_string(name, text, NAME_LIMIT - 3);
    for (int i = 0; i < 3; i++)
        text[size++] = '.';
    return size;
}

static uint64_t hash(const void *data, size_t size)
{
    uint64_t value = UINT64_C(0xcbf29ce484222325); /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        value = (value ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return value | UINT64_C(1) << 63;
}

static __attribute__((noinline)) uint16_t marks_of(struct agent_thread *thread,
                                                   const struct definition *definition)
{
    if (!agent.settings.filter.marks)
        return 0;
    const struct trace_definition *head = &definition->head;
    char name[NAME_LIMIT + 1], file[FILE_LIMIT + 1];
    int saved_errno = errno;
    thread->is_calling_out = true;
    *(char *)mempcpy(name, definition->text, head->name_size) = '\0';
    *(char *)mempcpy(file, definition->text + head->name_size, head->file_size) = '\0';
    uint16_t marks = patterns_marks(name, file);
    thread->is_calling_out = false;
    errno = saved_errno;
    return marks;
}

/* Equal definitions share an id, so code that is compiled again and again costs nothing more. */
static struct trace_function define(struct agent_thread *thread,
                                    const struct definition *definition)
{
    size_t size = sizeof definition->head + definition->head.name_size + definition->head.file_size;
    if (thread->ring.is_scratch) /* pyweft would never learn the id */
        return (struct trace_function){0};
    uint64_t key = hash(definition, size);
    struct trace_function function = table_get(key);
    if (function.id)
        return function;

    if (agent.settings.options & TRACE_ASK_FUNCTIONS) {
        struct agent_reply reply = agent_ask(thread, ASK_FUNCTION, definition, size);
        if (reply.size == sizeof function)
            function = *(const struct trace_function *)reply.data;
    } else if (!thread->is_quiet && (!thread->ring.has_lost || ring_has_room(thread))) {
        uint32_t id = __atomic_add_fetch(&agent.control->last_function, 1, __ATOMIC_RELAXED);
        if (ring_put(thread, (struct trace_record){0, id, TRACE_DEFINE, 0, size}, definition))
            function = (struct trace_function){id, marks_of(thread, definition), 0};
    }
    if (!function.id)
        return function;
    if (definition->head.kind == DEFINE_PYTHON && agent.settings.options & TRACE_AUTO_ARGUMENTS)
        function.flags = FUNCTION_ARGUMENTS | FUNCTION_RESULT;
    table_put(key, function);
    return function;
}

struct trace_function define_code(struct agent_thread *thread, void *code)
{
    const struct python_layout *layout = &python.layout;
    struct definition definition;
    struct trace_definition *head = &definition.head;
    head->kind = DEFINE_PYTHON;
    head->line = FIELD(uint32_t, code, layout->code_first_line);
    head->name_size = copy_name(FIELD(void *, code, layout->code_name), definition.text);
    head->file_size = python_copy_string(FIELD(void *, code, layout->code_file),
                                         definition.text + head->name_size, FILE_LIMIT);
    struct trace_function function = define(thread, &definition);
    if (python_renames_thread(code, head, definition.text))
        function.flags |= FUNCTION_RENAMES_THREAD;
    if (FIELD(int, code, python.objects.code_flags) & CODE_IS_COROUTINE)
        function.flags |= FUNCTION_IS_COROUTINE;
    if (function.id)
        table_put(code_key(code), function);
    return function;
}

static int watch_code(int event, void *code)
{
    if (event == CODE_DESTROYED)
        table_forget(code_key(code));
    return 0;
}

static void (*original_free_code)(void *code);

static void free_code(void *code)
{
    table_forget(code_key(code));
    original_free_code(code);
}

bool functions_start(void)
{
    if (!table_init())
        return false;
    if (python.layout.minor >= 12)
        return python.api.add_code_watcher(watch_code) >= 0;
    /* With co_extra instead, its other users would be called for code that they never touched. */
    struct type_body *type = BODY(struct type_body, python.api.code_type);
    if (!original_free_code) {
        original_free_code = type->deallocate;
        type->deallocate = free_code;
    }
    return true;
}

static void add_text(struct definition *definition, const char *text)
{
    for (uint32_t *size = &definition->head.name_size; *text && *size < NAME_LIMIT; text++)
        definition->text[(*size)++] = *text;
}

/* False if `string` is none, or empty. */
static bool add_string(struct definition *definition, const void *string)
{
    uint32_t *size = &definition->head.name_size, before = *size;
    if (string && type_body_of(string)->flags & TYPE_OF_STR)
        *size += python_copy_string(string, definition->text + before, NAME_LIMIT - before);
    return *size > before;
}

/* For an attribute that C code provides. False if it is missing or empty. */
static bool add_c_attribute(struct definition *definition, void *object, const char *name)
{
    void *value = python.api.get_attribute(object, name);
    bool is_added = add_string(definition, value);
    python_succeeded(value);
    return is_added;
}

static void add_full_name(struct definition *definition, void *object)
{
    if (add_c_attribute(definition, object, "__module__"))
        add_text(definition, ".");
    if (!add_c_attribute(definition, object, "__qualname__"))
        add_text(definition, "<lambda>");
}

static const char *name_of_type(const void *type)
{
    return BODY(struct type_body, type)->name;
}

/* The class, of those that `type` inherits from, that has this method; or NULL. */
static void *owner_of(const void *type, const struct method_definition *method)
{
    void *mro = BODY(struct type_body, type)->mro;
    for (intptr_t i = 0; mro && i < FIELD(intptr_t, mro, python.objects.size); i++) {
        void *base = (&FIELD(void *, mro, python.objects.tuple_items))[i];
        for (const struct method_definition *own = BODY(struct type_body, base)->methods;
             own && own->name; own++) {
            if (own == method)
                return base;
        }
    }
    return NULL;
}

static void add_owner_of_builtin(struct definition *definition, const struct builtin_body *builtin)
{
    void *self = builtin->self;
    bool is_class = self && type_body_of(self)->flags & TYPE_OF_TYPE;
    void *owner = is_class ? owner_of(self, builtin->definition) : NULL;
    if (self && !owner)
        owner = owner_of(type_of(self), builtin->definition);
    if (owner) {
        add_text(definition, name_of_type(owner));
    } else if ((owner = pybind11_class_of((const char *)builtin - python.objects.size))) {
        add_full_name(definition, owner);
    } else if (add_string(definition, builtin->module) || !self) {
        return;
    } else if (type_of(self) == python.api.module_type) {
        const char *name = python.api.module_name(self);
        if (name)
            add_text(definition, name);
        else
            python.api.clear_error();
    } else {
        add_text(definition, name_of_type(is_class ? self : type_of(self)));
    }
}

/* `builtin` is NULL for a descriptor, which has `owner` instead. `self` may be NULL. */
static __attribute__((noinline)) struct trace_function
define_method(struct agent_thread *thread, uint64_t key, const struct method_definition *method,
              const struct builtin_body *builtin, const void *owner, void *self)
{
    struct definition definition;
    definition.head = (struct trace_definition){.kind = DEFINE_CALLABLE};
    thread->is_calling_out = true;
    /* All ufuncs share their methods, which are named at each call, as in numpy.add.reduce. */
    const char *self_type = self ? type_body_of(self)->name : "";
    bool is_shared = agent_text_starts(builtin ? self_type : name_of_type(owner), "numpy.ufunc");
    if (is_shared && agent_text_starts(self_type, "numpy.ufunc")) {
        add_text(&definition, "numpy.");
        add_c_attribute(&definition, self, "__name__");
    } else if (builtin) {
        add_owner_of_builtin(&definition, builtin);
    } else {
        add_text(&definition, name_of_type(owner));
    }
    thread->is_calling_out = false;
    if (definition.head.name_size)
        add_text(&definition, ".");
    add_text(&definition, *method->name ? method->name : "<lambda>");
    struct trace_function function = define(thread, &definition);
    if (function.id && !is_shared)
        table_put(key, function);
    return function;
}

static inline struct trace_function function_of_method(struct agent_thread *thread,
                                                       const struct method_definition *method,
                                                       const struct builtin_body *builtin,
                                                       const void *owner, void *self)
{
    /* pybind11 allocates its definitions, and every class has the same one for __new__. */
    const char *name = method->name;
    bool is_new = name[0] == '_' && name[1] == '_' && name[2] == 'n' && name[3] == 'e';
    uint64_t key = mix_key(method, is_new && builtin ? builtin->self : name);
    struct trace_function function = table_get(key);
    return likely(function.id) ? function
                               : define_method(thread, key, method, builtin, owner, self);
}

static bool is_in_interpreter(const void *code)
{
    Dl_info info, own;
    return dladdr(code, &info) && dladdr(python.api.is_initialized, &own) &&
           info.dli_fbase == own.dli_fbase;
}

/*
 * Left out are classes, objects with a __call__ in Python, and the interpreter's own wrappers. They
 * are not functions, and cProfile does not count them either.
 */
static bool has_traced_calls(const void *type)
{
    const struct type_body *body = BODY(struct type_body, type);
    if (!body->call || body->flags & TYPE_OF_TYPE)
        return false;
    const void *origin = body->call == python.api.call_by_vectorcall ? type : body->call;
    uint32_t verdict = table_get((uintptr_t)origin).id;
    if (!verdict) {
        bool is_wrapper = is_in_interpreter(origin) || agent_text_starts(body->name, "functools.");
        verdict = is_wrapper ? CALLS_IGNORED : CALLS_TRACED;
        table_put((uintptr_t)origin, (struct trace_function){.id = verdict});
    }
    return verdict == CALLS_TRACED;
}

/* Runs no Python code: neither a property nor a __getattr__. */
static bool add_attribute(struct definition *definition, void *object, void *name)
{
    void *descriptor = python.api.type_lookup(type_of(object), name);
    if (descriptor && (type_of(descriptor) == python.api.property_type ||
                       type_body_of(descriptor)->flags & TYPE_IS_HEAP))
        return false;
    void *value = python.api.generic_attribute(object, name, NULL, true);
    if (!value)
        python.api.clear_error();
    bool is_added = add_string(definition, value);
    python.api.release(value);
    return is_added;
}

/* A ufunc, a Cython function and their like. One may be freed unseen, so it is known by its name.
 */
static __attribute__((noinline)) bool function_of_object(struct agent_thread *thread, void *object,
                                                         struct trace_function *function)
{
    struct definition definition;
    definition.head = (struct trace_definition){.kind = DEFINE_CALLABLE};
    thread->is_calling_out = true;
    const struct type_body *type = type_body_of(object);
    const struct python_interpreter *names =
        has_traced_calls(type_of(object)) ? python_current_interpreter() : NULL;
    if (names) {
        if (!add_attribute(&definition, object, names->module_string)) {
            const char *dot = strrchr(type->name, '.');
            add_text(&definition, dot ? dot + 1 : type->name);
        }
        add_text(&definition, ".");
        if (!add_attribute(&definition, object, names->qualname_string) &&
            !add_attribute(&definition, object, names->name_string))
            names = NULL; /* an object that can be called, but no function */
    }
    thread->is_calling_out = false;
    if (names)
        *function = define(thread, &definition);
    return names;
}

static __attribute__((noinline)) struct trace_function
function_of_nanobind(struct agent_thread *thread, void *callable)
{
    thread->is_calling_out = true;
    callable = nanobind_function_of(callable);
    struct trace_function function = table_get((uintptr_t)callable);
    if (!function.id) {
        struct definition definition;
        definition.head = (struct trace_definition){.kind = DEFINE_CALLABLE};
        add_full_name(&definition, callable);
        function = define(thread, &definition);
        if (function.id && nanobind_hook_dealloc(type_of(callable)))
            table_put((uintptr_t)callable, function);
    }
    thread->is_calling_out = false;
    return function;
}

bool function_of_callable(struct agent_thread *thread, void *callable, void *first,
                          struct trace_function *function)
{
    const struct python_api *api = &python.api;
    void *type = type_of(callable);
    while (type == api->method_type || type == api->instance_method_type) {
        callable = *BODY(void *, callable);
        type = type_of(callable);
    }
    if (type == api->builtin_type || type == api->builtin_method_type) {
        const struct builtin_body *builtin = BODY(struct builtin_body, callable);
        if (builtin->definition == &python.import_hook)
            return false;
        *function = function_of_method(thread, builtin->definition, builtin, NULL, builtin->self);
        return true;
    }
    if (type == api->descriptor_type) {
        const struct descriptor_body *descriptor = BODY(struct descriptor_body, callable);
        *function =
            function_of_method(thread, descriptor->definition, NULL, descriptor->type, first);
        return true;
    }
    if (type == api->function_type || type == api->type_type)
        return false;
    if (!is_nanobind_function(type))
        return python.layout.minor >= 12 && function_of_object(thread, callable, function);
    *function = function_of_nanobind(thread, callable);
    return true;
}

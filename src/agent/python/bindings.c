#include "agent/python/bindings.h"

#include "agent/python/table.h"

enum {
    HOOKED_LIMIT = 256 /* there are two types for each build of nanobind in the process */
};

static struct {
    void *type;
    void (*deallocate)(void *object);
} hooked_types[HOOKED_LIMIT];
static size_t hooked_count;

static const char *name_of(const void *type)
{
    return BODY(struct type_body, type)->name;
}

/* Returns the first result that is not NULL. */
static void *search_subclasses(void *base, void *(*test)(void *type, const void *context),
                               const void *context)
{
    void *list = python.api.call_method(python.api.type_type, "__subclasses__", "O", base);
    void *found = NULL;
    if (!list)
        python.api.clear_error();
    for (intptr_t i = 0; list && !found && i < FIELD(intptr_t, list, python.objects.size); i++)
        found = test(FIELD(void **, list, python.objects.list_items)[i], context);
    python.api.release(list);
    return found;
}

static void *find_owner(void *type, const void *builtin)
{
    void *dict = BODY(struct type_body, type)->dict;
    const char *name = BODY(struct builtin_body, builtin)->definition->name;
    void *method = dict ? python.api.dict_item(dict, name) : NULL;
    bool is_wrapper = method && (type_of(method) == python.api.instance_method_type ||
                                 type_of(method) == python.api.static_method_type);
    return is_wrapper && *BODY(void *, method) == builtin
               ? type
               : search_subclasses(type, find_owner, builtin);
}

static void *find_owner_if_root(void *type, const void *builtin)
{
    return agent_text_is(name_of(type), "pybind11_object") ? find_owner(type, builtin) : NULL;
}

/* The function's record has the class, but its layout changes with pybind11's version. */
void *pybind11_class_of(const void *builtin)
{
    const void *record = BODY(struct builtin_body, builtin)->self;
    if (!record || !(agent_text_is(name_of(type_of(record)), "PyCapsule") ||
                     agent_text_starts(name_of(type_of(record)), "pybind11_")))
        return NULL;
    return search_subclasses(python.api.object_type, find_owner_if_root, builtin);
}

static bool is_bound_method(const void *type)
{
    return agent_text_is(name_of(type), "nanobind.nb_bound_method");
}

bool is_nanobind_function(const void *type)
{
    return agent_text_is(name_of(type), "nanobind.nb_func") ||
           agent_text_is(name_of(type), "nanobind.nb_method") || is_bound_method(type);
}

void *nanobind_function_of(void *callable)
{
    if (!is_bound_method(type_of(callable)))
        return callable;
    void *function = python.api.get_attribute(callable, "__func__");
    if (!function)
        python.api.clear_error();
    python.api.release(function); /* the method keeps it alive */
    return function ? function : callable;
}

static void deallocate(void *object)
{
    table_forget((uintptr_t)object);
    size_t i = __atomic_load_n(&hooked_count, __ATOMIC_ACQUIRE) - 1;
    while (hooked_types[i].type != type_of(object))
        i--;
    hooked_types[i].deallocate(object);
}

bool nanobind_hook_dealloc(void *type)
{
    struct type_body *body = BODY(struct type_body, type);
    agent_lock(LOCK_PYTHON);
    if (body->deallocate != deallocate && hooked_count < HOOKED_LIMIT) {
        hooked_types[hooked_count].type = type;
        hooked_types[hooked_count].deallocate = body->deallocate;
        __atomic_add_fetch(&hooked_count, 1, __ATOMIC_RELEASE);
        __atomic_store_n(&body->deallocate, deallocate, __ATOMIC_RELEASE);
    }
    agent_unlock(LOCK_PYTHON);
    return body->deallocate == deallocate;
}

static void *visit_if_nanobind(void *type, const void *visit)
{
    if (is_nanobind_function(type))
        ((void (*)(void *))visit)(type);
    return NULL;
}

void nanobind_visit_types(void (*visit)(void *type))
{
    search_subclasses(python.api.object_type, visit_if_nanobind, visit);
}

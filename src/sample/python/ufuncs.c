#include "sample/python/ufuncs.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "cpython/dict.h"
#include "unwind/location.h"

enum {
    INTERVAL_NS = 50 * NS_PER_MS,
    ATTRIBUTE_LIMIT = 2048,
    LOOP_LIMIT = 128,
    OPERAND_LIMIT = 8,
    READ_ALLOWANCE = 1 << 15,
    NAME_LIMIT = 48,
};

/* A PyUFuncObject after its object header, which is the same in NumPy 1 and 2. */
struct ufunc {
    int32_t inputs, outputs, operands, identity;
    uint64_t loops, data;
    int32_t loop_count, reserved;
    uint64_t name, types;
};

/* By NumPy's type numbers. */
static const char *const type_names[] = {
    "bool",    "int8",       "uint8",     "int16",      "uint16",      "int32",
    "uint32",  "int64",      "uint64",    "longlong",   "ulonglong",   "float32",
    "float64", "longdouble", "complex64", "complex128", "clongdouble", "object",
    "bytes",   "str",        "void",      "datetime64", "timedelta64", "float16",
};

struct search {
    uint64_t due_ns, attempts;
    size_t next_process;
};

static void add_loops(const struct objects *objects, uint64_t object, const struct mapping *code,
                      struct table_names *names)
{
    struct ufunc ufunc;
    uint64_t loops[LOOP_LIMIT];
    uint8_t types[LOOP_LIMIT * OPERAND_LIMIT];
    char name[NAME_LIMIT + 1] = "", text[2 * NAME_LIMIT];
    if (!memory_read(objects->memory, object + objects->layout->size, &ufunc, sizeof ufunc))
        return;
    size_t count = (size_t)ufunc.loop_count, operands = (size_t)ufunc.operands;
    if (count > LOOP_LIMIT || operands - 1 >= OPERAND_LIMIT ||
        !memory_read_words(objects->memory, ufunc.loops, loops, count) ||
        !memory_read(objects->memory, ufunc.types, types, count * operands) ||
        !memory_read_sparse(objects->memory, ufunc.name, name, NAME_LIMIT))
        return;
    for (size_t i = 0; i < count; i++) {
        uint8_t type = types[i * operands];
        if (type >= ARRAY_SIZE(type_names) || loops[i] < code->start || loops[i] >= code->end)
            continue;
        snprintf(text, sizeof text, "numpy.%s[%s]", name, type_names[type]);
        table_names_add(names, loops[i] - code->bias, text);
    }
}

/* False until NumPy's core is whole, which it is by the time that numpy.lib is imported. */
static bool read_ufuncs(const struct process *process, const struct mapping *code,
                        struct table_names *names)
{
    uint64_t reads = READ_ALLOWANCE;
    struct objects objects = objects_of(&process->interpreter, process_memory(process));
    objects = objects_allowing(&objects, &reads);
    uint64_t interpreter =
        object_field(&objects, objects.runtime, objects.python->runtime_interpreters);
    if (!interpreter_module(&objects, interpreter, "numpy.lib"))
        return false;
    uint64_t module =
        interpreter_module(&objects, interpreter, "numpy._core._multiarray_umath")
            ?: interpreter_module(&objects, interpreter, "numpy.core._multiarray_umath");
    /* A module's dict is its first field. */
    cleanup(object_list_deinit) object_list pairs = {0};
    dict_read_items(&objects, object_field(&objects, module, objects.layout->size), ATTRIBUTE_LIMIT,
                    &pairs);
    uint64_t type =
        object_field(&objects, object_attribute(&objects, module, "add"), objects.layout->type);
    for (size_t i = 1; type && i < pairs.size; i += 2) {
        if (object_field(&objects, pairs.data[i], objects.layout->type) == type)
            add_loops(&objects, pairs.data[i], code, names);
    }
    return type && reads;
}

static const struct mapping *find_stripped_numpy(const struct process *process)
{
    vector_for_each(mapping, &process->space.mappings) {
        struct module *module = mapping->module;
        if (module->capture_id && location_wants_names(module) &&
            starts_with(path_base(module->path), "_multiarray_umath."))
            return mapping;
    }
    return NULL;
}

void ufunc_names_update(struct tracker *tracker, uint64_t now_ns)
{
    static const struct slot_type type = {sizeof(struct search), .is_permanent = true};
    struct registry *registry = tracker->registry;
    struct search *search = registry_slot(registry, &type);
    if (now_ns < search->due_ns || !registry->threads.size)
        return;
    search->due_ns = now_ns + INTERVAL_NS;
    const struct process *process =
        registry->threads.data[search->next_process++ % registry->threads.size]->process;
    const struct mapping *code = process->interpreter.is_live ? find_stripped_numpy(process) : NULL;
    if (!code)
        return;
    cleanup(table_names_deinit) struct table_names names = {0};
    if (read_ufuncs(process, code, &names))
        location_add_names(code->module, tracker->writer, &names);
    else /* it may never succeed */
        search->due_ns += search->attempts++ * INTERVAL_NS / 8;
}

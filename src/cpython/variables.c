#include "cpython/variables.h"

#include "base/cleanup.h"
#include "cpython/dict.h"
#include "cpython/repr.h"

enum {
    VARIABLE_LIMIT = 1024,
    NAME_LIMIT = 256,
    THREAD_LIMIT = 1 << 16,
    INTERPRETER_LIMIT = 1024,
    /* Allowances of reads, as each limit above would multiply with the size of a dict. */
    THREAD_LIST_READS = 1 << 19,
    ATTRIBUTE_READS = 1 << 10,

    TAKES_ARGS = 4,   /* CO_VARARGS */
    TAKES_KWARGS = 8, /* CO_VARKEYWORDS */
};

void python_variables_deinit(python_variables *variables)
{
    vector_for_each(variable, variables) {
        buffer_deinit(&variable->name);
        buffer_deinit(&variable->value);
    }
    vector_deinit(variables);
}

/* Those that come first among the variables. */
static uint64_t count_arguments(const struct objects *objects, uint64_t code)
{
    const struct object_layout *layout = objects->layout;
    uint32_t flags = object_int_field(objects, code, layout->code_flags);
    return (uint64_t)object_int_field(objects, code, layout->code_argument_count) +
           object_int_field(objects, code, layout->code_keyword_count) + !!(flags & TAKES_ARGS) +
           !!(flags & TAKES_KWARGS);
}

/* Before 3.11, an argument that is also a cell is listed twice, and only the cell is bound. */
static bool is_argument(const object_list *names, size_t index, uint64_t argument_count)
{
    for (size_t i = 0; i < argument_count && i <= index; i++) {
        if (names->data[i] == names->data[index]) /* they are interned */
            return true;
    }
    return false;
}

void frame_read_variables(const struct objects *objects, uint64_t frame, size_t width,
                          python_variables *variables)
{
    const struct object_layout *layout = objects->layout;
    uint64_t code =
        object_of_reference(objects, object_field(objects, frame, objects->python->frame_code));
    const uint32_t lists[] = {layout->code_local_names, layout->code_cell_names,
                              layout->code_free_names};
    cleanup(object_list_deinit) object_list names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(lists) && lists[i]; i++) {
        if (!object_read_items(objects, object_field(objects, code, lists[i]),
                               VARIABLE_LIMIT - names.size, &names))
            return;
    }
    uint64_t argument_count = count_arguments(objects, code);
    uint64_t positional_count = object_int_field(objects, code, layout->code_argument_count);
    for (size_t i = 0; i < names.size; i++) {
        int64_t slot = layout->frame_locals + (int64_t)(i * memory_word_size(objects->memory));
        uint64_t value = object_of_reference(objects, object_field(objects, frame, slot));
        if (object_is(objects, value, "cell"))
            value = object_field(objects, value, layout->cell_value);
        struct python_variable variable = {
            .address = value,
            .is_argument = is_argument(&names, i, argument_count),
            .is_positional = is_argument(&names, i, positional_count),
        };
        if (!value || !object_read_str(objects, names.data[i], NAME_LIMIT, &variable.name))
            continue;
        object_put_repr(objects, value, width, &variable.value);
        vector_push(variables, variable);
    }
}

void find_thread_tables(const struct objects *objects, object_list *tables)
{
    uint64_t reads = THREAD_LIST_READS;
    struct objects bounded = objects_allowing(objects, &reads);
    const struct python_layout *python = objects->python;
    tables->size = 0;
    uint64_t interpreter = object_field(&bounded, objects->runtime, python->runtime_interpreters);
    for (int count = 0; interpreter && count < INTERPRETER_LIMIT; count++) {
        uint64_t module = interpreter_module(&bounded, interpreter, "threading");
        vector_push(tables, object_attribute(&bounded, module, "_active"));
        interpreter = object_field(&bounded, interpreter, python->interpreter_next);
    }
}

/* The main interpreter is listed last, so its names win. */
void read_thread_tables(const struct objects *objects, const object_list *tables,
                        struct map *threads)
{
    uint64_t reads = THREAD_LIST_READS, ident;
    struct objects bounded = objects_allowing(objects, &reads);
    vector_for_each(table, tables) {
        cleanup(object_list_deinit) object_list pairs = {0};
        dict_read_items(&bounded, *table, THREAD_LIMIT, &pairs);
        for (size_t i = 0; i < pairs.size; i += 2) {
            if (object_read_unsigned(&bounded, pairs.data[i], &ident))
                map_put(threads, ident, pairs.data[i + 1]);
        }
    }
}

uint64_t thread_object_attribute(const struct objects *objects, uint64_t thread, const char *name)
{
    uint64_t reads = ATTRIBUTE_READS;
    struct objects bounded = objects_allowing(objects, &reads);
    return object_attribute(&bounded, thread, name);
}

void thread_object_read_name(const struct objects *objects, uint64_t thread, struct buffer *name)
{
    object_read_str(objects, thread_object_attribute(objects, thread, "_name"), NAME_LIMIT, name);
}

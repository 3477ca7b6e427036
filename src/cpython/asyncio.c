#include "cpython/asyncio.h"

#include <inttypes.h>

#include "base/cleanup.h"

enum {
    NAME_LIMIT = 200,
    TASK_WORDS = 28, /* no version's task has its context further in */
    OFFSET_LIMIT = 1 << 20,
    AWAITER_READS = 256, /* a set that was once large keeps its table */
};

static bool read_layout(const struct module *module, struct asyncio_layout *layout)
{
    GElf_Shdr section;
    return module->file.elf && elf_file_section(&module->file, ".AsyncioDebug", &section) &&
           section.sh_size >= sizeof *layout &&
           elf_file_read(&module->file, section.sh_addr, layout, sizeof *layout) &&
           layout->task_size < OFFSET_LIMIT && layout->task_name < layout->task_size &&
           layout->task_node < layout->task_size && layout->thread_size < OFFSET_LIMIT &&
           layout->thread_tasks < layout->thread_size;
}

bool asyncio_find_layout(const struct interpreter *interpreter, const struct address_space *space,
                         struct asyncio_layout *layout)
{
    vector_for_each(mapping, &space->mappings) {
        const struct module *module = mapping->module;
        if ((module == interpreter->module || starts_with(path_base(module->path), "_asyncio.")) &&
            read_layout(module, layout))
            return true;
    }
    *layout = (struct asyncio_layout){0};
    return false;
}

/* The two have one layout. */
static bool is_coroutine(const struct objects *objects, uint64_t object)
{
    struct object_type type;
    return object_type_of(objects, object, &type) && type.is_static &&
           (strcmp(type.name, "coroutine") == 0 || strcmp(type.name, "generator") == 0);
}

/* The structure is private, but has always had the coroutine, the name and the context in a row. */
bool asyncio_match_task(const struct objects *objects, const struct asyncio_layout *layout,
                        uint64_t address, uint64_t context, struct asyncio_task *task)
{
    uint64_t words[TASK_WORDS];
    if (!memory_read_sparse(objects->memory, address, words, sizeof words))
        return false;
    for (size_t i = 2; i < TASK_WORDS; i++) {
        if (words[i] != context || !is_coroutine(objects, words[i - 2]))
            continue;
        uint64_t name_field = address + (i - 1) * sizeof *words;
        *task = (struct asyncio_task){layout->task_size ? name_field - layout->task_name : 0,
                                      words[i - 1], words[i - 2]};
        return true;
    }
    return false;
}

bool asyncio_task_name(const struct objects *objects, const struct asyncio_task *task,
                       struct buffer *name, bool *is_default)
{
    size_t start = name->size;
    uint64_t number;
    /* From 3.12 a task has only its number until it is asked for its name. */
    if (!object_read_str(objects, task->name, NAME_LIMIT, name)) {
        if (!object_read_unsigned(objects, task->name, &number))
            return false;
        buffer_printf(name, "Task-%" PRIu64, number);
    }
    *is_default = starts_with(buffer_str(name).data + start, "Task-");
    return true;
}

bool asyncio_coroutine_name(const struct objects *objects, uint64_t coroutine, struct buffer *name)
{
    const struct python_layout *layout = objects->python;
    uint64_t code =
        object_field(objects, coroutine,
                     layout->coroutine_code ? layout->coroutine_code
                                            : layout->coroutine_frame + layout->frame_code);
    code = object_of_reference(objects, code);
    return object_read_str(objects, object_field(objects, code, layout->code_name), NAME_LIMIT,
                           name);
}

static uint8_t byte_field(const struct objects *objects, uint64_t object, uint64_t offset)
{
    uint8_t value = 0;
    memory_read(objects->memory, object + offset, &value, sizeof value);
    return value;
}

bool asyncio_read_task(const struct objects *objects, const struct asyncio_layout *layout,
                       uint64_t address, struct asyncio_task *task)
{
    if (!address || byte_field(objects, address, layout->task_is_task) != 1)
        return false;
    *task =
        (struct asyncio_task){address, object_field(objects, address, (int64_t)layout->task_name),
                              object_field(objects, address, (int64_t)layout->task_coroutine)};
    return is_coroutine(objects, task->coroutine);
}

uint64_t asyncio_awaiter(const struct objects *objects, const struct asyncio_layout *layout,
                         uint64_t task)
{
    uint64_t awaiter = object_field(objects, task, (int64_t)layout->task_awaited_by);
    if (!awaiter || !byte_field(objects, task, layout->task_awaited_by_is_set))
        return awaiter;
    cleanup(object_list_deinit) object_list items = {0};
    uint64_t reads = AWAITER_READS;
    struct objects bounded = objects_allowing(objects, &reads);
    return object_read_items(&bounded, awaiter, 1, &items) && items.size ? items.data[0] : 0;
}

#include "heap/copy/source.h"

#include <stdio.h>

#include "cpython/layout.h"
#include "heap/allocators/table.h"
#include "heap/budget.h"

enum {
    BUDGET_CHECK_BYTES = 4 << 20,
    STATIC_DATA_LIMIT = 1 << 30,
};

struct error *source_init(struct heap_source *source, uint64_t budget, const char *sysroot)
{
    *source = (struct heap_source){
        .image = image_create(), .budget = budget, .file_options.sysroot = sysroot};
    source->image->code = &source->space;
    return dump_init(&source->files, &source->file_options);
}

void source_deinit(struct heap_source *source)
{
    image_destroy(&source->image);
    vector_deinit(&source->statics);
    interpreter_assign(&source->interpreter, NULL);
    address_space_deinit(&source->space);
    dump_deinit(&source->files);
}

static void find_statics(struct heap_source *source)
{
    const struct module *previous = NULL;
    vector_for_each(mapping, &source->space.mappings) {
        const struct module *module = mapping->module;
        vector_for_each(segment, &module->file.segments) {
            if (module == previous || segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
                continue;
            uint64_t start = segment->p_vaddr + mapping->bias;
            struct static_data data = {{start, start + MIN(segment->p_memsz, STATIC_DATA_LIMIT)},
                                       start + MIN(segment->p_filesz, STATIC_DATA_LIMIT),
                                       path_base(module->path)};
            vector_push(&source->statics, data);
        }
        previous = module;
    }
}

static bool is_in_arena(struct image *image, const struct heap_layout *layout, uint64_t page)
{
    for (int kind = 0; kind < ALLOCATOR_COUNT; kind++) {
        if (allocators[kind]->is_in_arena(image, layout, page))
            return true;
    }
    return false;
}

struct error *source_find_python(struct heap_source *source, struct memory memory, const char *name,
                                 struct heap_facts *facts)
{
    interpreter_find(&source->interpreter, &source->space, memory);
    const struct python_binary *binary = source->interpreter.binary;
    if (!binary) {
        return error_cure(error_new("%s has no CPython in it", name),
                          memory.core
                              ? "if its files are elsewhere, name their root with --sysroot"
                              : "name the Python process itself, not its shell or launcher");
    }
    if (binary->why_unreadable) {
        return error_cure(error_new("cannot read the heap of %s: %s", name, binary->why_unreadable),
                          "use a version of CPython that pyweft knows");
    }
    snprintf(facts->version, sizeof facts->version, "%s", binary->version);
    source->objects = objects_of(&source->interpreter, image_memory(source->image));
    source->image->layout = python_heap_layout(source->objects.python);
    source->image->is_in_arena = is_in_arena;
    find_statics(source);
    return NULL;
}

struct error *source_copy(struct heap_source *source, struct memory memory,
                          struct image_range range, struct heap_facts *facts)
{
    for (uint64_t at = range.start, size; at < range.end; at += size) {
        size = MIN(range.end - at, BUDGET_CHECK_BYTES);
        facts->missing_bytes +=
            image_add_range(source->image, memory, (struct image_range){at, at + size});
        TRY(budget_check(source->budget, source->image->packed_bytes));
    }
    facts->copied_bytes = source->image->added_bytes;
    return NULL;
}

struct error *source_copy_statics(struct heap_source *source, struct memory memory,
                                  struct heap_facts *facts)
{
    vector_for_each(data, &source->statics) {
        uint64_t page = data->range.start - data->range.start % PAGE_BYTES;
        for (; page < data->file_end; page += PAGE_BYTES) {
            if (!image_has(source->image, page))
                TRY(source_copy(source, memory, (struct image_range){page, page + PAGE_BYTES},
                                facts));
        }
    }
    return NULL;
}

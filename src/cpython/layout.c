#include "cpython/layout.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct layout_table {
    /* `published` is where in _Py_DebugOffsets each field is, or 0. */
    struct python_layout layout, published;
    struct object_layout objects, objects_published;
    struct heap_layout heap;
};

static const struct layout_table tables[] = {
#include "cpython/layouts/all.inc"
};

/* `layout` and `published` are structures of that size, with only uint32_t fields. */
static bool apply_published(const struct architecture *arch, void *layout, const void *published,
                            size_t size, const uint8_t *debug_offsets)
{
    uint32_t *fields = layout;
    const uint32_t *positions = published;
    for (size_t i = 0; debug_offsets && i < size / sizeof *fields; i++) {
        if (!positions[i])
            continue;
        struct cursor entry = cursor_make(debug_offsets + positions[i], sizeof(uint64_t));
        uint64_t value = architecture_take(arch, &entry, sizeof value);
        if (value > UINT32_MAX / 2)
            return false;
        fields[i] = (uint32_t)value;
    }
    return true;
}

/* Big-endian compilers give out the bits of an int from its top. */
static void mirror_bit_fields(struct python_layout *layout)
{
    enum {
        INT_BITS = 32,
        KIND_BITS = 3,
    };
    layout->string_kind_bit = INT_BITS - KIND_BITS - layout->string_kind_bit;
    layout->string_compact_bit = INT_BITS - 1 - layout->string_compact_bit;
    layout->string_ascii_bit = INT_BITS - 1 - layout->string_ascii_bit;
}

static bool is_version(const struct layout_table *table, unsigned minor, bool free_threaded)
{
    return table->layout.minor == minor && table->layout.free_threaded == free_threaded;
}

static bool set_if(bool condition, uint32_t *field, uint32_t value)
{
    *field = condition ? value : *field;
    return condition;
}

/*
 * On AArch64 a mutex is larger than on the other 64-bit architectures, which moves what follows
 * one. On 32-bit ARM nearly everything moves, so this is false for a version that has no rows.
 */
static bool adjust_for(const struct architecture *arch, struct layout_table *table)
{
    bool is_known = arch->word_size == sizeof(uint64_t);
#define DIFFERS(version, is_free_threaded, field, value)                                           \
    is_known |= set_if(is_version(table, version, is_free_threaded), &table->field, value);
    if (arch->elf_machine == EM_AARCH64) {
#include "cpython/layouts/aarch64.inc"
    } else if (arch->elf_machine == EM_ARM) {
#include "cpython/layouts/arm.inc"
    }
#undef DIFFERS
    return is_known;
}

struct error *python_layout_for(const struct architecture *arch, unsigned minor, bool free_threaded,
                                const uint8_t *debug_offsets, struct python_layout *layout,
                                struct object_layout *objects)
{
    for (const struct layout_table *table = tables; table < tables + ARRAY_SIZE(tables); table++) {
        if (!is_version(table, minor, free_threaded))
            continue;
        struct layout_table own = *table;
        if (!adjust_for(arch, &own))
            return error_new("this pyweft has no layout of 3.%u for %s", minor, arch->name);
        struct python_process process = {.layout = own.layout};
        *objects = own.objects;
        if (!apply_published(arch, &process.layout, &table->published, sizeof *layout,
                             debug_offsets) ||
            !apply_published(arch, objects, &table->objects_published, sizeof *objects,
                             debug_offsets) ||
            !python_process_size_heads(&process))
            return error_new("its _Py_DebugOffsets is not laid out as in other 3.%u builds", minor);
        *layout = process.layout;
        if (arch->is_big_endian)
            mirror_bit_fields(layout);
        return NULL;
    }
    char *supported = python_supported_versions();
    struct error *error = error_new("this pyweft reads %s", supported);
    free(supported);
    return error;
}

const struct heap_layout *python_heap_layout(const struct python_layout *layout)
{
    const struct layout_table *table = tables;
    while (!is_version(table, layout->minor, layout->free_threaded))
        table++;
    return &table->heap;
}

/* Enough bytes for a word at each of the offsets. */
static uint32_t head_size(const uint32_t *offsets, size_t count)
{
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    return (last | 7) + 1;
}

#define HEAD_SIZE(...) head_size((uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint32_t[]){__VA_ARGS__})))

bool python_process_size_heads(struct python_process *process)
{
    const struct python_layout *l = &process->layout;
    uint32_t collecting = l->interpreter_gc ? l->interpreter_gc + l->gc_collecting : 0;
    process->interpreter_head =
        MIN(HEAD_SIZE(l->interpreter_next, l->interpreter_threads, collecting) -
                l->interpreter_next,
            PYTHON_INTERPRETER_HEAD) &
        ~7u;
    process->thread_head = HEAD_SIZE(
        l->thread_next, l->thread_interpreter, l->thread_pthread, l->thread_frame, l->thread_cframe,
        l->thread_base_frame, l->thread_attached, l->thread_context, l->thread_context_version);
    process->frame_head = HEAD_SIZE(l->frame_previous, l->frame_code, l->frame_instruction,
                                    l->frame_owner, l->frame_tlbc_index, l->frame_state);
    process->code_head =
        HEAD_SIZE(l->code_name, l->code_file, l->code_lines, l->code_first_line, l->code_units,
                  l->code_first_traceable, l->code_version, l->code_tlbc);
    return process->thread_head <= PYTHON_THREAD_HEAD && process->frame_head <= PYTHON_FRAME_HEAD &&
           process->code_head <= PYTHON_CODE_HEAD &&
           MAX(l->string_ascii_data, l->bytes_data) <= PYTHON_OBJECT_HEAD &&
           l->string_state < l->string_ascii_data && l->bytes_size < l->bytes_data;
}

char *python_supported_versions(void)
{
    unsigned low[2] = {0}, high[2] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        const struct python_layout *layout = &tables[i].layout;
        bool kind = layout->free_threaded;
        low[kind] = low[kind] ? low[kind] : layout->minor;
        high[kind] = layout->minor;
    }
    return xasprintf("CPython 3.%u to 3.%u and free-threaded 3.%u to 3.%u", low[0], high[0], low[1],
                     high[1]);
}

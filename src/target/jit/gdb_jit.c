#include "target/jit/gdb_jit.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"

enum {
    READ_INTERVAL_NS = 10 * NS_PER_MS,
    READ_SHARE = 20, /* at most one part in this many of the time goes to reading */
    ENTRY_LIMIT = 1 << 18,
    IMAGE_LIMIT = 64 << 20,
    BYTES_PER_READ_LIMIT = 256 << 20,
    MAP_SIZE_LIMIT = 64 << 20,
};

/* From "Declarations" under "JIT Compilation Interface" in GDB's manual. */
struct jit_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct jit_code_entry {
    uint64_t next, previous, image, size;
};

struct gdb_jit {
    struct map seen; /* entries of the lists */
    struct buffer map;
    bool is_wanted;
    uint64_t next_read_ns;
    uint64_t entries, bytes; /* of this reading, over all lists */
};

static void gdb_jit_destroy(void *data)
{
    struct gdb_jit *jit = data;
    map_deinit(&jit->seen);
    buffer_deinit(&jit->map);
    free(jit);
}

/* In the module's own addresses, or 0. */
static uint64_t find_descriptor(struct module *module)
{
    static const char name[] = "__jit_debug_descriptor";
    GElf_Sym symbol;
    if (!module->knows_jit_descriptor && module->file.elf &&
        (elf_file_find_symbol(&module->file, SHT_DYNSYM, name, &symbol) ||
         elf_file_find_symbol(&module->file, SHT_SYMTAB, name, &symbol)))
        module->jit_descriptor = symbol.st_value;
    module->knows_jit_descriptor = true;
    return module->jit_descriptor;
}

/* The image's sections have the addresses at which they were loaded. */
static void list_functions(const struct elf_file *file, struct buffer *map)
{
    struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, SHT_SYMTAB))
        return;
    GElf_Sym symbol;
    for (const char *name;
         map->size <= MAP_SIZE_LIMIT && (name = elf_symbols_next(&symbols, &symbol));) {
        GElf_Shdr section;
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size || !*name ||
            strchr(name, '\n') || !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &section))
            continue;
        uint64_t start = symbol.st_value + (file->header.e_type == ET_REL ? section.sh_addr : 0);
        buffer_printf(map, "%" PRIx64 " %" PRIx64 " %s\n", start, symbol.st_size, name);
    }
}

static void read_image(struct memory memory, const struct jit_code_entry *entry, struct buffer *map)
{
    auto_free void *image = xmalloc(entry->size + 1);
    if (!memory_read(memory, entry->image, image, entry->size))
        return;
    cleanup(elf_file_deinit) struct elf_file file = {0};
    struct error *error = elf_file_open_image(image, entry->size, "JIT code", &file);
    if (!error)
        list_functions(&file, map);
    error_destroy(error);
}

static void read_list(struct gdb_jit *jit, struct memory memory, uint64_t address)
{
    struct jit_descriptor descriptor;
    if (!memory_read(memory, address, &descriptor, sizeof descriptor) || descriptor.version != 1)
        return;
    struct jit_code_entry entry = {.next = descriptor.first_entry};
    for (; entry.next && jit->entries < ENTRY_LIMIT; jit->entries++) {
        address = entry.next;
        if (!memory_read(memory, address, &entry, sizeof entry) || jit->seen.size == ENTRY_LIMIT ||
            jit->bytes > BYTES_PER_READ_LIMIT || jit->map.size > MAP_SIZE_LIMIT)
            return;
        uint64_t identity = (entry.image ^ entry.size << 40) | 1;
        if (map_get(&jit->seen, address) == identity || entry.size > IMAGE_LIMIT)
            continue;
        map_put(&jit->seen, address, identity);
        read_image(memory, &entry, &jit->map);
        jit->bytes += entry.size;
    }
}

void gdb_jit_update(struct module *code, bool is_new_address, const struct address_space *space,
                    struct memory memory)
{
    if (!code->jit.data)
        code->jit = (struct module_cache){xcalloc(1, sizeof(struct gdb_jit)), gdb_jit_destroy};
    struct gdb_jit *jit = code->jit.data;
    jit->is_wanted |= is_new_address;
    if (!jit->is_wanted || clock_now() < jit->next_read_ns)
        return;
    jit->is_wanted = false;
    vector_for_each(mapping, &space->mappings)
        find_descriptor(mapping->module); /* once a module, so not counted as reading */
    uint64_t start = clock_now();
    jit->entries = jit->bytes = 0;
    vector_for_each(mapping, &space->mappings) {
        if (mapping->module->jit_descriptor)
            read_list(jit, memory, mapping->module->jit_descriptor + mapping->bias);
    }
    uint64_t end = clock_now();
    jit->next_read_ns = end + MAX(READ_INTERVAL_NS, READ_SHARE * (end - start));
}

struct str gdb_jit_map(const struct module *code)
{
    const struct gdb_jit *jit = code->jit.data;
    return jit ? (struct str){(const char *)jit->map.data, jit->map.size} : (struct str){0};
}

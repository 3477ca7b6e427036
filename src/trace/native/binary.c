#include "trace/native/binary.h"

#include "abi/search.h"
#include "base/cleanup.h"
#include "symbols/function_ranges.h"
#include "symbols/search/content_id.h"

static bool imports(const struct elf_file *file, const char *wanted)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *symbols = elf_getdata(elf_file_section(file, ".dynsym", &header), NULL);
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = symbol.st_shndx == SHN_UNDEF
                               ? elf_strptr(file->elf, header.sh_link, symbol.st_name)
                               : NULL;
        if (name && strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

unsigned native_binary_hooks(const struct elf_file *file)
{
    bool has_mcount =
        imports(file, "mcount") || imports(file, "_mcount") || imports(file, "__fentry__");
    bool has_nop_mcount = !has_mcount && imports(file, "__monstartup");
    return (has_mcount ? HOOK_MCOUNT : 0) | (has_nop_mcount ? HOOK_NOPS : 0) |
           (imports(file, "__cyg_profile_func_enter") ? HOOK_INSTRUMENT : 0) |
           (elf_file_section(file, "__patchable_function_entries", &(GElf_Shdr){0}) ? HOOK_NOPS
                                                                                    : 0);
}

bool native_binary_is_glue(const struct native_binary *binary,
                           const struct native_function *function)
{
    enum {
        LAUNCHER_SIZE_LIMIT = 48
    };
    static const char *const names[] = {
        "_start",
        "_init",
        "_fini",
        "frame_dummy",
        "register_tm_clones",
        "deregister_tm_clones",
        "__do_global_dtors_aux",
        "__libc_csu_init",
        "__libc_csu_fini",
        "_dl_relocate_static_pie",
        "__gmon_start__",
        "call_gmon_start",
        "call_weak_fn",
        "atexit",
    };
    for (size_t i = 0; function->symbol && i < ARRAY_SIZE(names); i++) {
        if (strcmp(function->symbol, names[i]) == 0)
            return true;
    }
    return function->symbol && strcmp(function->symbol, "main") == 0 &&
           function->size <= LAUNCHER_SIZE_LIMIT &&
           (imports(binary->file, "Py_BytesMain") ||
            elf_file_find_symbol(binary->file, SHT_DYNSYM, "Py_BytesMain", &(GElf_Sym){0}));
}

/* Unlike symbol_table_load, leaves out labels, and the resolvers that bear a function's name. */
static bool add_names(struct symbol_table *names, const struct elf_file *file, uint32_t section)
{
    struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, section))
        return false;
    GElf_Sym symbol;
    for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
        if (*name && symbol.st_shndx != SHN_ABS && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
            symbol_table_add(names, symbol.st_value, symbol.st_size, name,
                             GELF_ST_BIND(symbol.st_info) != STB_LOCAL);
        }
    }
    return true;
}

static void load_names(struct native_binary *binary, const struct debug_search *search)
{
    const struct elf_file *file = binary->file;
    bool has_symtab = add_names(&binary->names, file, SHT_SYMTAB);
    if (search && !elf_file_has_dwarf(file)) {
        auto_free char *content_id = file->build_id ? NULL : content_id_compute(file);
        struct module_identity identity = {binary->inner_path, file->build_id ? file->build_id : "",
                                           content_id ? content_id : "", binary->root};
        const struct found_file own = {(char *)binary->inner_path, *file, binary->root};
        if (debug_find_separate(search, &identity, &own, &binary->separate) && !has_symtab)
            has_symtab = add_names(&binary->names, &binary->separate.elf, SHT_SYMTAB);
        if (!has_symtab && debug_unpack_mini(&own, &binary->mini))
            add_names(&binary->names, &binary->mini.elf, SHT_SYMTAB);
    }
    add_names(&binary->names, file, SHT_DYNSYM);
    binary->names.has_symtab = has_symtab;
}

static bool is_part(const char *symbol)
{
    return strstr(symbol, ".cold") || strstr(symbol, ".warm") || strstr(symbol, ".__part.");
}

/* The end of the executable segment around `address`, or 0. */
static uint64_t code_end(const struct elf_file *file, uint64_t address)
{
    vector_for_each(segment, &file->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_filesz <= file->size && address - segment->p_vaddr < segment->p_filesz)
            return segment->p_vaddr + segment->p_filesz;
    }
    return 0;
}

/* Of entries for one address, one with a name comes first. */
DEFINE_ORDER(compare_functions, struct native_function,
             COMPARE(a->address, b->address) ?: COMPARE(!a->symbol, !b->symbol))

static void list_functions(struct native_binary *binary)
{
    cleanup(symbol_table_deinit) struct symbol_table best = {0};
    vector_for_each(name, &binary->names.symbols)
        vector_push(&best.symbols, *name);
    symbol_table_sort(&best);
    vector_for_each(symbol, &best.symbols) {
        vector_push(&binary->functions, (struct native_function){
                                            .address = symbol->address,
                                            .size = symbol->size,
                                            .symbol = symbol->name,
                                            .has_size = symbol->size > 0,
                                            .is_part = is_part(symbol->name),
                                        });
    }
    cleanup(function_ranges_deinit) struct function_ranges ranges = {0};
    function_ranges_load(&ranges, binary->file);
    vector_for_each(start, &ranges.starts) {
        uint64_t address = ranges.base + (uint64_t)(int64_t)*start;
        if (!symbol_table_find(&best, address, address))
            vector_push(&binary->functions, (struct native_function){.address = address});
    }
    vector_sort(&binary->functions, compare_functions);
}

static void set_limits(struct native_binary *binary)
{
    size_t kept = 0;
    vector_for_each(function, &binary->functions) {
        struct native_function *last = kept ? &binary->functions.data[kept - 1] : NULL;
        function->limit = code_end(binary->file, function->address);
        if (!function->limit || (last && last->address == function->address))
            continue;
        if (last)
            last->limit = MIN(last->limit, function->address);
        binary->functions.data[kept++] = *function;
    }
    binary->functions.size = kept;
    vector_for_each(function, &binary->functions) {
        uint64_t room = function->limit - function->address;
        function->size = function->has_size ? MIN(function->size, room) : room;
    }
}

void native_binary_load(struct native_binary *binary, const struct module *module,
                        const struct debug_search *search)
{
    *binary = (struct native_binary){.file = &module->file,
                                     .path = module->path,
                                     .inner_path = module_inner_path(module),
                                     .root = module->root};
    load_names(binary, search);
    list_functions(binary);
    set_limits(binary);
}

void native_binary_deinit(struct native_binary *binary)
{
    vector_deinit(&binary->functions);
    symbol_table_deinit(&binary->names);
    found_file_deinit(&binary->mini);
    found_file_deinit(&binary->separate);
}

struct native_function *native_binary_at(const struct native_binary *binary, uint64_t address)
{
    size_t at =
        partition_point(i, binary->functions.size, binary->functions.data[i].address < address);
    bool found = at < binary->functions.size && binary->functions.data[at].address == address;
    return found ? &binary->functions.data[at] : NULL;
}

#include "naming/native.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "naming/cython.h"
#include "naming/sources.h"
#include "symbols/function_ranges.h"
#include "symbols/names/demangle.h"
#include "symbols/names/readable.h"
#include "symbols/stubs.h"
#include "symbols/tables/python_tables.h"
#include "symbols/unwind_tables.h"

struct namer {
    const char *path;
    struct module_sources sources;
    struct cython_module cython;
    bool has_read_tables;
    struct function_ranges ranges;
    Dwarf_CFI *unwind_tables;
    struct plt plt;
    struct table_names table_names; /* of a stripped module */
    struct intern_table strings;    /* the names and paths that had to be built */
    struct map demangled;           /* the id of a linkage name there -> its name */

    /* Of the address at hand. */
    dwarf_frames found;
    named_frames chain;
    struct buffer text;
};

static void namer_deinit(struct namer *namer)
{
    map_deinit(&namer->demangled);
    intern_deinit(&namer->strings);
    buffer_deinit(&namer->text);
    vector_deinit(&namer->chain);
    vector_deinit(&namer->found);
    table_names_deinit(&namer->table_names);
    plt_deinit(&namer->plt);
    dwarf_cfi_end(namer->unwind_tables);
    function_ranges_deinit(&namer->ranges);
    cython_module_deinit(&namer->cython);
    module_sources_deinit(&namer->sources);
}

static const char *demangled(struct namer *namer, const char *symbol, const char *suffix)
{
    demangle(symbol, &namer->text);
    buffer_put(&namer->text, suffix, strlen(suffix));
    return intern_text(&namer->strings, buffer_str(&namer->text).data);
}

/* In C, a linkage name is an assembler label such as __GI_read, and the plain name is better. */
static const char *dwarf_name(struct namer *namer, const struct dwarf_frame *frame)
{
    if (!frame->linkage_name) /* a name may have a suffix too, as the body of an OpenMP loop has */
        return frame->name && strstr(frame->name, "._omp_fn.") ? demangled(namer, frame->name, "")
                                                               : frame->name;
    /* The same few inlined functions come up again and again, and demangling is slow. */
    uint32_t id = intern(&namer->strings, str_from(frame->linkage_name), NULL);
    const char *name = map_get_pointer(&namer->demangled, id);
    if (name)
        return name;
    if (!demangle(frame->linkage_name, &namer->text) && frame->name)
        return frame->name;
    name = intern_text(&namer->strings, buffer_str(&namer->text).data);
    map_put_pointer(&namer->demangled, id, (void *)name);
    return name;
}

static const char *full_path(struct namer *namer, const struct dwarf_frame *frame)
{
    const char *file = frame->file;
    if (!file || file[0] == '/')
        return file ? file : "";
    while (starts_with(file, "./"))
        file += 2;
    /* A reproducible build has a relative directory, which libdw has put in front already. */
    if (!frame->directory || frame->directory[0] != '/')
        return file;
    namer->text.size = 0;
    buffer_printf(&namer->text, "%s/%s", frame->directory, file);
    return intern_text(&namer->strings, buffer_str(&namer->text).data);
}

/* Where the unwind tables say that the function around `address` starts, or 0. */
static uint64_t function_start(struct namer *namer, uint64_t address, bool *is_trampoline)
{
    if (!namer->has_read_tables) { /* most modules have a symbol for every address */
        namer->has_read_tables = true;
        function_ranges_load(&namer->ranges, &namer->sources.binary.elf);
        namer->unwind_tables = unwind_tables_open(&namer->sources.binary.elf);
        if (!namer->sources.symbols.has_symtab)
            python_tables_read(&namer->sources.binary.elf, &namer->table_names);
    }
    auto_free Dwarf_Frame *rule = NULL;
    if (dwarf_cfi_addrframe(namer->unwind_tables, address, &rule) != 0)
        return 0;
    dwarf_frame_info(rule, NULL, NULL, is_trampoline);
    return function_ranges_start(&namer->ranges, address);
}

/* For an address that no symbol with a size covers. `start` gets function_start's answer. */
static const char *name_without_size(struct namer *namer, uint64_t address, uint64_t *start)
{
    const struct symbol_table *symbols = &namer->sources.symbols;
    const struct elf_file *binary = &namer->sources.binary.elf;
    if (!binary->elf)
        return NULL;
    const char *target = plt_target(&namer->plt, binary, symbols, address);
    if (target && *target)
        return demangled(namer, target, "@plt");

    /* A signal handler returns to the first byte of its trampoline, whose rule starts one early. */
    bool shifted = false;
    *start = function_start(namer, address, &shifted);
    if (!*start)
        return NULL;
    const struct symbol *symbol = symbol_table_find(symbols, address + shifted, *start + shifted);
    if (symbol)
        return demangled(namer, symbol->name, "");
    return strcmp(namer->path, "[vdso]") == 0 ? stub_jumping_to(binary, symbols, *start)
                                              : table_names_find(&namer->table_names, *start);
}

/* Gives the function that really holds the address. `frame->name` comes in as DWARF has it. */
static void name_outermost(struct namer *namer, const struct naming_query *query,
                           struct named_frame *frame)
{
    /* Of Cython's functions that the compiler folded, only DWARF's choice goes with the lines. */
    if (frame->name && starts_with(frame->name, "__pyx_"))
        return;
    uint64_t start = 0;
    const struct symbol *symbol = symbol_table_find(&namer->sources.symbols, query->address, 0);
    const char *name = symbol && symbol->size ? demangled(namer, symbol->name, "")
                                              : name_without_size(namer, query->address, &start);
    if (name)
        frame->name = name;
    if (frame->name)
        return;
    if (!query->unnamed) {
        frame->name = demangled(namer, query->name, "");
        return;
    }
    namer->text.size = 0;
    buffer_printf(&namer->text, "%s+0x%" PRIx64, path_base(namer->path), start);
    frame->name = start ? intern_text(&namer->strings, buffer_str(&namer->text).data) : query->name;
    frame->flags |= FRAME_UNNAMED;
}

/* A body that was inlined into its wrapper takes the wrapper's place. */
static void append(struct namer *namer, struct named_frame frame)
{
    struct named_frame *last = namer->chain.size ? vector_last(&namer->chain) : NULL;
    if (last && (last->flags & FRAME_WRAPPING) > (frame.flags & FRAME_WRAPPING) &&
        strcmp(last->name, frame.name) == 0)
        namer->chain.size--;
    if (namer->chain.size)
        frame.flags |= FRAME_INLINED;
    vector_push(&namer->chain, frame);
}

static void build_chain(struct namer *namer, const struct naming_query *query)
{
    namer->chain.size = 0;
    debug_info_lookup(&namer->sources.debug, query->address, &namer->found);
    if (!namer->found.size)
        vector_push(&namer->found, (struct dwarf_frame){0});

    vector_for_each(found, &namer->found) {
        struct named_frame frame = {
            .name = dwarf_name(namer, found),
            .file = full_path(namer, found),
            .line = found->line,
            .first_line = found->first_line,
        };
        if (found == namer->found.data)
            name_outermost(namer, query, &frame);
        const char *c_name = frame.name;
        cython_translate(&namer->cython, &frame);
        if (frame.name != c_name)
            frame.name = intern_text(&namer->strings, frame.name);
        bool is_wrapper;
        if (readable_name(frame.name, &namer->text, &is_wrapper)) {
            frame.name = intern_text(&namer->strings, buffer_str(&namer->text).data);
            frame.flags |= is_wrapper ? FRAME_WRAPPING_UNIT : 0;
        }
        append(namer, frame);
    }
}

struct turn {
    uint64_t group;
    const struct naming_query *query;
};

DEFINE_ORDER(compare_turns, struct turn,
             COMPARE(a->group, b->group) ?: COMPARE(a->query->address, b->query->address))

static void answer_queries(struct namer *namer, struct naming_job *job)
{
    auto_vector VECTOR(struct turn) turns = {0};
    vector_for_each(query, &job->queries) {
        uint64_t group = debug_info_group(&namer->sources.debug, query->address);
        vector_push(&turns, (struct turn){group, query});
    }
    vector_sort(&turns, compare_turns);
    vector_for_each(turn, &turns) {
        build_chain(namer, turn->query);
        answer_put_chain(job, turn->query, namer->chain.data, namer->chain.size);
    }
}

void name_native_code(struct naming_job *job, const struct debug_search *search)
{
    if (job->held.size && job->held.data[0].root.is_foreign) {
        job->module.root = job->held.data[0].root;
        job->module.path = job->held.data[0].path;
    }
    cleanup(namer_deinit) struct namer namer = {.path = job->module.path};
    module_sources_init(&namer.sources, job, search);
    cython_module_init(&namer.cython, &job->module, &namer.sources.symbols, search,
                       namer.sources.binary.path ? namer.sources.binary.elf.fd : -1);

    answer_queries(&namer, job);
    if (debug_info_trouble(&namer.sources.debug) ||
        !cython_put_verdict(&namer.cython, &job->answer))
        module_sources_put_verdict(&namer.sources, job);
}

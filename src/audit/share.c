#include "audit/share.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text/units.h"
#include "cpython/binary.h"
#include "symbols/names/demangle.h"

enum {
    /* What the compiler's start-up files and alignment add to any module, with no tables. */
    GLUE_SIZE = 1024,
    FUNCTION_ALIGNMENT = 64,
};

char *share_name_function(const struct symbol_table *symbols, uint64_t start, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(symbols, address, start);
    if (!symbol)
        return xasprintf("+0x%" PRIx64, start);
    cleanup(buffer_deinit) struct buffer name = {0};
    demangle(symbol->name, &name);
    return xstrdup(buffer_str(&name).data);
}

/* The linker adds these from files of the toolchain, which no flag of the user's changes. */
static void find_glue(const struct frame_tables *tables, struct map *starts)
{
    static const char *const names[] = {
        "__do_global_dtors_aux", "__libc_csu_fini", "__libc_csu_init",    "call_weak_fn",
        "deregister_tm_clones",  "frame_dummy",     "register_tm_clones",
    };
    struct elf_symbols symbols;
    GElf_Sym symbol;
    elf_symbols_init(&symbols, tables->file, SHT_SYMTAB);
    for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
        for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
            if (strcmp(name, names[i]) == 0)
                map_put(starts, symbol.st_value & tables->arch->code_mask, true);
        }
    }
}

static void keep_if_larger(const struct function_range *largest[OFFENDER_LIMIT],
                           const struct function_range *function)
{
    for (int i = 0; function && i < OFFENDER_LIMIT; i++) {
        const struct function_range *other = largest[i];
        if (!other || other->end - other->start < function->end - function->start) {
            largest[i] = function;
            function = other;
        }
    }
}

static void name_offenders(struct share *share, const struct elf_file *file,
                           const struct function_range *largest[OFFENDER_LIMIT])
{
    cleanup(symbol_table_deinit) struct symbol_table symbols = {0};
    if (largest[0])
        symbol_table_load(&symbols, file);
    for (int i = 0; i < OFFENDER_LIMIT && largest[i]; i++)
        share->offenders[i] = share_name_function(&symbols, largest[i]->start, largest[i]->start);
}

void share_measure(struct share *share, const struct frame_tables *tables, const char *path)
{
    const struct architecture *arch = tables->arch;
    cleanup(python_binary_deinit) struct python_binary python;
    python_binary_inspect(tables->file, &python);
    *share = (struct share){xstrdup(path), arch, .is_interpreter = python.is_interpreter};

    const struct function_range *largest[OFFENDER_LIMIT] = {0};
    uint64_t by_layout[ARRAY_SIZE(arch->layouts)] = {0}, covered = 0, last_end = 0;
    cleanup(map_deinit) struct map glue = {0};
    find_glue(tables, &glue);
    vector_for_each(function, &tables->functions) {
        const struct frame_layout *layout;
        enum fp_usage usage = fp_usage_of(tables, function, &layout);
        uint64_t size = function->end - function->start, padding = function->start - last_end;
        covered += size + (padding < FUNCTION_ALIGNMENT ? padding : 0);
        last_end = function->end;
        if (map_get(&glue, function->start))
            continue;
        share->bytes[usage] += size;
        share->functions[usage]++;
        if (usage == FP_OMITS || usage == FP_UNWALKABLE)
            keep_if_larger(largest, function);
        if (usage != FP_KEEPS)
            continue;
        by_layout[layout - arch->layouts] += size;
        if (!share->layout ||
            by_layout[layout - arch->layouts] > by_layout[share->layout - arch->layouts])
            share->layout = layout;
    }
    uint64_t code_size = functions_code_size(tables->file);
    share->bytes[arch->always_keeps ? FP_KEEPS : FP_UNKNOWN] += code_size - MIN(covered, code_size);
    name_offenders(share, tables->file, largest);
}

void share_deinit(struct share *share)
{
    free(share->path);
    for (int i = 0; i < OFFENDER_LIMIT; i++)
        free(share->offenders[i]);
}

static uint64_t framed_bytes(const struct share *share)
{
    return share->bytes[FP_KEEPS] + share->bytes[FP_OMITS] + share->bytes[FP_UNWALKABLE];
}

double share_percent(const struct share *share)
{
    return framed_bytes(share) ? percent(share->bytes[FP_KEEPS], framed_bytes(share)) : 100;
}

bool share_is_known(const struct share *share)
{
    uint64_t judged = framed_bytes(share) + share->bytes[FP_FRAMELESS];
    /* However small, a function that has a name and a size is no glue. */
    if (!framed_bytes(share) && share->functions[FP_UNKNOWN])
        return false;
    /* On ARM and RISC-V, the functions of a stripped file that it exports stand for the others. */
    uint64_t tolerated = share->arch->read_prologue ? 9 * judged : judged;
    return share->bytes[FP_UNKNOWN] <= MAX(tolerated, GLUE_SIZE);
}

bool share_passes(const struct share *share, double threshold)
{
    return (share_is_known(share) ? share_percent(share) : 0) >= threshold;
}

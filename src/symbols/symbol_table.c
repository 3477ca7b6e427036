#include "symbols/symbol_table.h"

#include "abi/search.h"
#include "base/cleanup.h"

void symbol_table_add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name,
                      bool is_global)
{
    /* Of aliases, prefer the one that a programmer would have written: read over __libc_read. */
    size_t underscores = MIN(strspn(name, "_"), 3), length = MIN(strlen(name), 0xffff);
    uint32_t rank = (uint32_t)(!size << 20 | !is_global << 19 | underscores << 16 | length);
    vector_push(&table->symbols,
                (struct symbol){address, name, (uint32_t)MIN(size, UINT32_MAX), rank});
}

DEFINE_ORDER(compare_aliases, struct symbol, COMPARE(a->rank, b->rank) ?: strcmp(a->name, b->name))

/* A radix sort, since every run sorts the interpreter's symbols, and qsort takes 5 times as long.
 */
static void sort_by_address(struct symbol *symbols, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < count; i++)
        varying |= symbols[i].address ^ symbols[0].address;
    auto_free struct symbol *copy = xreallocarray(NULL, MAX(count, 1), sizeof *copy);
    for (unsigned shift = 0; varying; shift += 8, varying >>= 8) {
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(symbols[i].address >> shift) + 1]++;
        for (size_t digit = 1; digit <= UINT8_MAX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            copy[starts[(uint8_t)(symbols[i].address >> shift)]++] = symbols[i];
        memcpy(symbols, copy, count * sizeof *copy);
    }
}

void symbol_table_sort(struct symbol_table *table)
{
    struct symbol *symbols = table->symbols.data;
    sort_by_address(symbols, table->symbols.size);
    for (size_t first = 0, end = 0; first < table->symbols.size; first = end) {
        while (end < table->symbols.size && symbols[end].address == symbols[first].address)
            end++;
        if (end - first > 1)
            qsort(symbols + first, end - first, sizeof *symbols, compare_aliases);
    }
    size_t kept = 0;
    vector_for_each(symbol, &table->symbols) {
        const struct symbol *last = kept ? &table->symbols.data[kept - 1] : NULL;
        /* A label inside a function would hide the function from a search. */
        if (!last || (symbol->address != last->address &&
                      (symbol->size || symbol->address - last->address >= last->size)))
            table->symbols.data[kept++] = *symbol;
    }
    table->symbols.size = kept;
}

static bool load_section(struct symbol_table *table, const struct elf_file *file, uint32_t section)
{
    struct elf_symbols symbols;
    if (!elf_symbols_init(&symbols, file, section))
        return false;
    GElf_Sym symbol;
    for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
        int type = GELF_ST_TYPE(symbol.st_info);
        /* $a, $t, $x and $d mark the kinds of code and data, and ARM's low bit marks Thumb. */
        if (type == STT_NOTYPE && *name == '$')
            continue;
        if (type != STT_NOTYPE && file->header.e_machine == EM_ARM)
            symbol.st_value &= ~UINT64_C(1);
        if (*name && symbol.st_shndx != SHN_ABS &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE)) {
            symbol_table_add(table, symbol.st_value, symbol.st_size, name,
                             GELF_ST_BIND(symbol.st_info) != STB_LOCAL);
        }
    }
    return true;
}

void symbol_table_load(struct symbol_table *table, const struct elf_file *file)
{
    table->has_symtab |= load_section(table, file, SHT_SYMTAB);
    load_section(table, file, SHT_DYNSYM);
    symbol_table_sort(table);
}

void symbol_table_deinit(struct symbol_table *table)
{
    vector_deinit(&table->symbols);
}

const struct symbol *symbol_table_before(const struct symbol_table *table, uint64_t address)
{
    size_t after =
        partition_point(i, table->symbols.size, table->symbols.data[i].address <= address);
    return after ? &table->symbols.data[after - 1] : NULL;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address,
                                       uint64_t function_start)
{
    const struct symbol *symbol = symbol_table_before(table, address);
    if (!symbol)
        return NULL;
    bool covers =
        symbol->size ? address - symbol->address < symbol->size : symbol->address == function_start;
    return covers ? symbol : NULL;
}

static bool is_compiler_suffix(const char *text)
{
    static const char *const suffixes[] = {
        "cold", "constprop", "isra",   "llvm",        "localalias", "lto_priv",
        "part", "warm",      "__uniq", "specialized", "_omp_fn",
    };
    size_t length = strcspn(text, ".@");
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
        if (str_equal((struct str){text, length}, str_from(suffixes[i])))
            return true;
    }
    return length > 0 && strspn(text, "0123456789") == length;
}

struct str symbol_plain_name(const char *name)
{
    enum {
        NAME_SIZE_LIMIT = 1 << 16 /* it goes into a capture, whose chunks are bounded */
    };
    size_t size = strnlen(name, NAME_SIZE_LIMIT);
    const char *version = memchr(name, '@', size);
    size_t length = version ? (size_t)(version - name) : size;
    for (size_t i = 1; i < length; i++) {
        if (name[i] == '.' && is_compiler_suffix(name + i + 1))
            return (struct str){name, i};
    }
    return (struct str){name, length ? length : size};
}

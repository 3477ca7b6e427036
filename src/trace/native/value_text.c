#include "trace/native/value_text.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/text/text.h"
#include "symbols/names/demangle.h"

static void add_targets(struct symbol_table *table, const struct elf_file *file, uint32_t section)
{
    struct elf_symbols symbols;
    GElf_Sym symbol;
    if (!elf_symbols_init(&symbols, file, section))
        return;
    for (const char *name; (name = elf_symbols_next(&symbols, &symbol));) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (*name && symbol.st_shndx != SHN_ABS && (type == STT_FUNC || type == STT_OBJECT)) {
            symbol_table_add(table, symbol.st_value, symbol.st_size, name,
                             GELF_ST_BIND(symbol.st_info) != STB_LOCAL);
        }
    }
}

static void put_symbol(struct planned_module *planned, const struct native_value *value,
                       struct buffer *out)
{
    if (planned && !planned->has_targets) {
        planned->has_targets = true;
        add_targets(&planned->targets, &planned->module->file, SHT_SYMTAB);
        add_targets(&planned->targets, &planned->module->file, SHT_DYNSYM);
        symbol_table_sort(&planned->targets);
    }
    const struct symbol *symbol =
        planned ? symbol_table_find(&planned->targets, value->more, value->more) : NULL;
    if (!symbol) {
        buffer_printf(out, "%#" PRIx64, value->word);
        return;
    }
    cleanup(buffer_deinit) struct buffer name = {0};
    demangle(symbol->name, &name);
    text_put(out, "&");
    text_put_escaped(out, buffer_str(&name), "");
    if (value->more != symbol->address)
        buffer_printf(out, "+%" PRIu64, value->more - symbol->address);
}

static void put_character(uint64_t code, struct buffer *out)
{
    static const char plain[] = "\n\r\t\\'", escaped[] = "nrt\\'";
    const char *special = code && code <= '~' ? strchr(plain, (int)code) : NULL;
    if (special)
        buffer_printf(out, "'\\%c'", escaped[special - plain]);
    else if (code >= ' ' && code <= '~')
        buffer_printf(out, "'%c'", (int)code);
    else
        buffer_printf(out, "'\\x%02" PRIx64 "'", code);
}

static void put_float(const struct native_value *value, struct buffer *out)
{
    union {
        uint64_t words[2];
        float single;
        double twice;
        long double extended;
    } bits = {{value->word, value->more}};
    size_t size = value->detail;
    text_put_float(out,
                   size == sizeof(float)    ? bits.single
                   : size == sizeof(double) ? bits.twice
                                            : bits.extended,
                   size);
}

void native_value_put(struct native_tracer *tracer, unsigned kind, struct str bytes,
                      struct buffer *out)
{
    struct native_value value;
    if (bytes.size == sizeof value)
        memcpy(&value, bytes.data, sizeof value);
    switch (bytes.size == sizeof value ? kind : 0) {
    case VALUE_SYMBOL:
        return put_symbol(native_tracer_module(tracer, value.detail), &value, out);
    case VALUE_ENUM:
        return enum_table_put(&tracer->enums, value.detail, value.word, out);
    case VALUE_CHARACTER:
        return put_character(value.word, out);
    case VALUE_FLOAT:
        return put_float(&value, out);
    default:
        return text_put(out, "?");
    }
}

#include "trace/native/enums.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/text/text.h"

void enum_table_deinit(struct enum_table *table)
{
    vector_for_each(type, &table->types) {
        vector_for_each(member, &type->members)
            free(member->name);
        vector_deinit(&type->members);
    }
    vector_deinit(&table->types);
}

uint32_t enum_table_add(struct enum_table *table, Dwarf_Die *type)
{
    int size = dwarf_bytesize(type);
    struct enum_type entry = {.unused_bits = size > 0 && size < 8 ? 64 - 8 * (unsigned)size : 0};
    Dwarf_Die die;
    for (int status = dwarf_child(type, &die); status == 0; status = dwarf_siblingof(&die, &die)) {
        Dwarf_Attribute attribute;
        Dwarf_Word value;
        const char *name = dwarf_diename(&die);
        if (name && dwarf_formudata(dwarf_attr(&die, DW_AT_const_value, &attribute), &value) == 0) {
            value = value << entry.unused_bits >> entry.unused_bits;
            vector_push(&entry.members, (struct enum_member){value, xstrdup(name)});
        }
    }
    vector_push(&table->types, entry);
    return (uint32_t)table->types.size - 1;
}

static bool is_flag(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* In a type that counts 1, 2, 3, the value 5 is no set of flags. */
static bool put_flags(const struct enum_type *type, uint64_t value, struct buffer *out)
{
    uint64_t all = 0;
    size_t flags = 0, others = 0;
    vector_for_each(member, &type->members) {
        all |= is_flag(member->value) ? member->value : 0;
        flags += is_flag(member->value);
        others += member->value && !is_flag(member->value);
    }
    if (!value || (value & ~all) || 3 * others >= flags)
        return false;
    vector_for_each(member, &type->members) {
        if (is_flag(member->value) && (value & member->value)) {
            value &= ~member->value;
            buffer_printf(out, "%s%s", member->name, value ? "|" : "");
        }
    }
    return true;
}

void enum_table_put(const struct enum_table *table, uint32_t number, uint64_t value,
                    struct buffer *out)
{
    const struct enum_type *type =
        number < table->types.size ? &table->types.data[number] : &(struct enum_type){0};
    vector_for_each(member, &type->members) {
        if (member->value == value) {
            text_put(out, member->name);
            return;
        }
    }
    if (!put_flags(type, value, out))
        buffer_printf(out, "%" PRId64, (int64_t)(value << type->unused_bits) >> type->unused_bits);
}

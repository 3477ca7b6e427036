/*
 * The calling convention says where arguments are, unless the optimiser has changed the function.
 * So a register that DWARF gives for the entry comes first, and in a function that is seen to have
 * been changed, nothing else is believed.
 */
#include "trace/native/signatures.h"

#include <dwarf.h>
#include <fcntl.h>

#include "trace/native/dwarf_types.h"

enum {
    ORIGIN_LIMIT = 8
};

struct error *signatures_open(struct signatures *signatures, const struct native_binary *binary,
                              const struct debug_search *search, struct enum_table *enums)
{
    *signatures = (struct signatures){.enums = enums};
    const struct found_file *file = &binary->separate;
    if (binary->file->fd >= 0 && elf_file_has_dwarf(binary->file)) {
        file = &signatures->own;
        signatures->own.path = xstrdup(binary->inner_path);
        signatures->own.root = binary->root;
        TRY(elf_file_map(fcntl(binary->file->fd, F_DUPFD_CLOEXEC, 0), binary->path,
                         &signatures->own.elf));
    }
    if (!file->path || !elf_file_has_dwarf(&file->elf))
        return error_new("%s has no debug information", path_base(binary->path));
    TRY(debug_find_shared(search, file, &signatures->shared));
    TRY(dwarf_sections_open_with_locations(&file->elf, file->path, &signatures->sections));
    if (signatures->shared.path) {
        TRY(dwarf_sections_open(&signatures->shared.elf, signatures->shared.path,
                                &signatures->shared_sections));
        dwarf_setalt(signatures->sections.dwarf, signatures->shared_sections.dwarf);
    }
    dwarf_index_init(&signatures->index, &signatures->sections, file, search);
    return NULL;
}

void signatures_deinit(struct signatures *signatures)
{
    map_deinit(&signatures->enum_numbers);
    dwarf_index_deinit(&signatures->index);
    dwarf_sections_deinit(&signatures->sections);
    dwarf_sections_deinit(&signatures->shared_sections);
    found_file_deinit(&signatures->shared);
    found_file_deinit(&signatures->own);
}

/* One function's. */
struct reading {
    struct signatures *signatures;
    Dwarf_Die *instance; /* the DIE of its code, as opposed to that of its source */
    uint64_t entry;
    struct argument_cursor cursor;
    bool is_changed;
    bool is_located[ARGUMENT_LIMIT];
    struct value_list *values;
};

static Dwarf_Die origin_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    for (int i = 0; i < ORIGIN_LIMIT &&
                    dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin);
         i++)
        die = origin;
    return die;
}

static void describe(struct reading *reading, Dwarf_Die *type, struct value_spec *spec,
                     struct type_shape *shape)
{
    struct signatures *signatures = reading->signatures;
    dwarf_type_format(type, spec);
    if (!dwarf_type_shape(type, shape)) {
        shape->by_reference = spec->format == FORMAT_STD_STRING;
        reading->is_changed |= !shape->by_reference;
    }
    if (spec->format != FORMAT_ENUM)
        return;
    uint64_t key = (uintptr_t)type->addr;
    if (!map_get(&signatures->enum_numbers, key))
        map_put(&signatures->enum_numbers, key, 1 + enum_table_add(signatures->enums, type));
    spec->detail = (uint32_t)map_get(&signatures->enum_numbers, key) - 1;
}

static bool find_instance(Dwarf_Die *scope, const Dwarf_Die *parameter, Dwarf_Die *found)
{
    dwarf_for_each_child(child, scope)
    {
        *found = *child;
        if (origin_of(*child).addr == parameter->addr)
            return true;
        if (dwarf_tag(child) != DW_TAG_GNU_formal_parameter_pack)
            continue;
        dwarf_for_each_child(packed, child)
        {
            *found = *packed;
            if (origin_of(*packed).addr == parameter->addr)
                return true;
        }
    }
    return false;
}

static bool locate(Dwarf_Die *parameter, uint64_t entry, struct value_spec *spec)
{
    Dwarf_Attribute attribute;
    Dwarf_Word constant;
    if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &constant) == 0) {
        spec->place = PLACE_CONSTANT;
        spec->where = (int64_t)constant;
        return true;
    }
    Dwarf_Op *operations;
    size_t count;
    if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
        dwarf_getlocation_addr(&attribute, entry, &operations, &count, 1) != 1 || count != 1)
        return false;
    if (operations->atom == DW_OP_regx)
        return arch_place_numbered(operations->number, spec);
    return operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31 &&
           arch_place_numbered(operations->atom - DW_OP_reg0, spec);
}

static void read_parameter(struct reading *reading, Dwarf_Die *parameter)
{
    struct value_list *values = reading->values;
    Dwarf_Die type, instance;
    bool has_instance = find_instance(reading->instance, parameter, &instance);
    /* A C++ constructor's source has hidden parameters that not all of its variants take. */
    if (values->argument_count == ARGUMENT_LIMIT ||
        (!has_instance && values->argument_count && dwarf_flag_of(parameter, DW_AT_artificial)))
        return;
    size_t index = values->argument_count++;
    struct value_spec *spec = &values->arguments[index];
    struct type_shape shape;
    if (!dwarf_type_of(parameter, &type)) {
        reading->is_changed = true;
        return;
    }
    describe(reading, &type, spec, &shape);
    arch_place_argument(&reading->cursor, &shape, spec);
    if (spec->format == FORMAT_AGGREGATE)
        return;

    struct value_spec usual = *spec;
    reading->is_located[index] = has_instance && locate(&instance, reading->entry, spec);
    reading->is_changed |= spec->place != usual.place || spec->where != usual.where;
    /* clang drops an unused parameter of a static function, and leaves the name as it was. */
    if (!reading->is_located[index] && !dwarf_flag_of(reading->instance, DW_AT_external) &&
        !(has_instance && dwarf_hasattr(&instance, DW_AT_location)))
        spec->format = FORMAT_UNKNOWN;
}

static void read_result(struct reading *reading, bool may_be_dropped)
{
    Dwarf_Die type;
    struct type_shape shape;
    struct value_spec *spec = &reading->values->result;
    reading->values->has_result = dwarf_type_of(reading->instance, &type);
    if (!reading->values->has_result)
        return;
    describe(reading, &type, spec, &shape);
    arch_place_result(&reading->cursor, &shape, spec);
    if (may_be_dropped)
        spec->format = FORMAT_UNKNOWN;
}

static bool has_own_convention(Dwarf_Die *function)
{
    Dwarf_Die unit;
    return dwarf_number_of(function, DW_AT_calling_convention) > DW_CC_program ||
           (dwarf_diecu(function, &unit, NULL, NULL) && dwarf_srclang(&unit) == DW_LANG_Rust);
}

bool signatures_find(struct signatures *signatures, const struct native_function *function,
                     uint64_t body, struct value_list *values)
{
    Dwarf_Die *instance = signatures->index.dwarf
                              ? dwarf_index_function(&signatures->index, function->address)
                              : NULL;
    if (!instance && signatures->index.dwarf) /* gcc 12 starts it after the nops */
        instance = dwarf_index_function(&signatures->index, body);
    if (!instance)
        return false;
    const char *symbol = function->symbol ? function->symbol : "";
    bool is_rewritten = strstr(symbol, ".isra");
    *values = (struct value_list){0};
    struct reading reading = {
        .signatures = signatures,
        .instance = instance,
        .entry = body,
        .is_changed = is_rewritten || strstr(symbol, ".constprop") || strstr(symbol, ".part") ||
                      has_own_convention(instance),
        .values = values,
    };
    read_result(&reading, is_rewritten ||
                              dwarf_number_of(instance, DW_AT_calling_convention) == DW_CC_nocall);
    Dwarf_Die source = origin_of(*instance);
    dwarf_for_each_child(child, &source)
    {
        if (dwarf_tag(child) == DW_TAG_formal_parameter)
            read_parameter(&reading, child);
        if (dwarf_tag(child) != DW_TAG_GNU_formal_parameter_pack)
            continue;
        dwarf_for_each_child(packed, child) read_parameter(&reading, packed);
    }
    for (size_t i = 0; reading.is_changed && i < values->argument_count; i++) {
        if (!reading.is_located[i] && values->arguments[i].format != FORMAT_AGGREGATE)
            values->arguments[i].format = FORMAT_UNKNOWN;
    }
    return true;
}

#include "symbols/dwarf/index.h"

#include <dwarf.h>

#include "abi/search.h"
#include "base/cleanup.h"
#include "symbols/dwarf/line.h"
#include "symbols/dwarf/scope_name.h"
#include "symbols/dwarf/split_unit.h"

enum {
    DEPTH_LIMIT = 512,   /* of DIEs, and so of inlined calls. Real code stays far below. */
    BYTES_PER_ROW = 130, /* that libdw keeps */
};

struct scope_range {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this range and all before it */
    size_t order;
    Dwarf_Off offset;          /* of its DIE */
    struct dwarf_scope *scope; /* NULL until it is needed, if the range came from the cache */
};

/* The file, a unit, a function or an inlined call. */
struct dwarf_scope {
    Dwarf_Die die;
    bool expanded;
    VECTOR(struct scope_range) inner;
    struct unit_details *details; /* of a unit that has been expanded */
};

struct unit_details {
    Dwarf_Die top;   /* the unit's DIE, or its split half */
    bool has_nested; /* the functions inside functions have been listed too */
    bool has_scopes; /* in its language, names do */
    bool has_lines;
    struct dwarf_lines lines;
};

static void note_damage(struct dwarf_index *index)
{
    if (!index->damage)
        index->damage = dwarf_errmsg(-1);
}

static struct dwarf_scope *scope_create(struct dwarf_index *index, const Dwarf_Die *die)
{
    struct dwarf_scope *scope = xcalloc(1, sizeof *scope);
    scope->die = *die;
    vector_push(&index->scopes, scope);
    return scope;
}

static void add_inner(struct dwarf_index *index, struct dwarf_scope *outer, Dwarf_Die *die)
{
    struct dwarf_scope *scope = NULL;
    Dwarf_Addr base, start, end;
    ptrdiff_t offset = 0;
    while ((offset = dwarf_ranges(die, offset, &base, &start, &end)) > 0) {
        /* Linkers move the code that they discard to address 0 or 1. */
        if (start <= 1 || start >= end)
            continue;
        scope = scope ? scope : scope_create(index, die);
        vector_push(&outer->inner, (struct scope_range){start, end, 0, outer->inner.size,
                                                        dwarf_dieoffset(die), scope});
    }
    if (offset < 0)
        note_damage(index);
}

/* Of equal ranges, as folded functions have, a search from the end meets the first one first. */
DEFINE_ORDER(compare_ranges, struct scope_range,
             COMPARE(a->start, b->start) ?: COMPARE(b->order, a->order))

static void finish_scope(struct dwarf_scope *scope)
{
    vector_sort(&scope->inner, compare_ranges);
    uint64_t reach = 0;
    vector_for_each(range, &scope->inner)
        range->reach = reach = MAX(reach, range->end);
    scope->expanded = true;
}

static Dwarf_Off offset_of(struct dwarf_scope *scope)
{
    return scope->die.addr ? dwarf_dieoffset(&scope->die) : 0;
}

/* `kind` says which ranges they are: the file's units, or a unit's functions. */
static void save_ranges(const struct dwarf_index *index, struct dwarf_scope *scope,
                        const char *kind)
{
    auto_vector VECTOR(struct scope_range) ranges = {0};
    vector_for_each(range, &scope->inner) {
        vector_push(&ranges, *range);
        vector_last(&ranges)->scope = NULL;
    }
    if (!index->damage) /* or the next run would not tell of it */
        disk_cache_store(index->cache, kind, offset_of(scope),
                         (struct str){(char *)ranges.data, ranges.size * sizeof *ranges.data});
}

static bool restore_ranges(const struct dwarf_index *index, struct dwarf_scope *scope,
                           const char *kind)
{
    cleanup(disk_cache_unmap) struct str saved =
        disk_cache_map(index->cache, kind, offset_of(scope));
    if (!saved.size)
        return false;
    scope->inner.size = saved.size / sizeof *scope->inner.data;
    vector_reserve(&scope->inner, scope->inner.size);
    memcpy(scope->inner.data, saved.data, scope->inner.size * sizeof *scope->inner.data);
    return scope->expanded = true;
}

static struct dwarf_scope *scope_of(struct dwarf_index *index, struct scope_range *range)
{
    Dwarf_Die die;
    if (!range->scope)
        range->scope = map_get_pointer(&index->restored, range->offset);
    if (!range->scope && dwarf_offdie(index->dwarf, range->offset, &die)) {
        range->scope = scope_create(index, &die);
        map_put_pointer(&index->restored, range->offset, range->scope);
    }
    return range->scope;
}

static struct dwarf_scope *find_inner(struct dwarf_index *index, const struct dwarf_scope *scope,
                                      uint64_t address)
{
    size_t after = partition_point(i, scope->inner.size, scope->inner.data[i].start <= address);
    while (after-- && scope->inner.data[after].reach > address) {
        if (scope->inner.data[after].end > address)
            return scope_of(index, &scope->inner.data[after]);
    }
    return NULL;
}

/* Whether a DIE with the tag `wanted` can lie below one with `tag`, in the same scope. */
static bool may_hold(const struct dwarf_scope *scope, int tag, int wanted)
{
    switch (tag) {
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return true;
    case DW_TAG_subprogram: /* nested functions, and the methods of lambdas and local classes */
        return wanted == DW_TAG_subprogram && scope->details->has_nested;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: /* has methods in Rust */
        return wanted == DW_TAG_subprogram;
    default:
        return false;
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT */
static void collect(struct dwarf_index *index, struct dwarf_scope *scope, Dwarf_Die *parent,
                    int wanted, int depth)
{
    Dwarf_Die die;
    int status = dwarf_child(parent, &die);
    for (; status == 0; status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == wanted)
            add_inner(index, scope, &die);
        if (depth < DEPTH_LIMIT && may_hold(scope, tag, wanted))
            collect(index, scope, &die, wanted, depth + 1);
    }
    if (status < 0)
        note_damage(index);
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word value;
    return attribute && dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : 0;
}

/* A number that the DIE has itself. */
static uint32_t own_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return number_of(dwarf_attr(die, name, &attribute));
}

/* A number that the DIE or its origin has. */
static uint32_t inherited_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return number_of(dwarf_attr_integrate(die, name, &attribute));
}

static void list_functions(struct dwarf_index *index, struct dwarf_scope *unit)
{
    Dwarf_Die *top = &unit->details->top;
    const char *kind = unit->details->has_nested ? "nested" : "functions";
    bool is_split = split_unit_name(&unit->die);
    if (!is_split && restore_ranges(index, unit, kind))
        return;
    unit->inner.size = 0;
    collect(index, unit, top, DW_TAG_subprogram, 0);
    finish_scope(unit);
    if (!is_split)
        save_ranges(index, unit, kind);
}

static void expand_unit(struct dwarf_index *index, struct dwarf_scope *unit)
{
    Dwarf_Die top = unit->die;
    const char *split_name = split_unit_name(&top);
    if (split_name && !split_unit_find(index->search, index->file, &unit->die, &top) &&
        !index->missing_split_file)
        index->missing_split_file = split_name;
    unit->details = xmalloc(sizeof *unit->details);
    *unit->details = (struct unit_details){top, .has_scopes = dwarf_unit_has_scopes(&top)};
    list_functions(index, unit);
}

/* Most of a unit's DIEs are inside its functions, and few of those are functions themselves. */
static struct dwarf_scope *find_function(struct dwarf_index *index, struct dwarf_scope *unit,
                                         uint64_t address)
{
    if (!unit->expanded)
        expand_unit(index, unit);
    struct dwarf_scope *function = find_inner(index, unit, address);
    if (function || unit->details->has_nested)
        return function;
    unit->details->has_nested = true;
    list_functions(index, unit);
    return find_inner(index, unit, address);
}

/* Not from .debug_aranges: clang writes none, so in a mixed file they cover only a part. */
static void list_units(struct dwarf_index *index)
{
    Dwarf_Die die;
    Dwarf_CU *unit = NULL;
    int status;
    while ((status = dwarf_get_units(index->dwarf, unit, &unit, NULL, NULL, &die, NULL)) == 0) {
        int tag = die.addr ? dwarf_tag(&die) : DW_TAG_invalid;
        if (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit)
            add_inner(index, index->root, &die);
        else if (tag != DW_TAG_partial_unit && tag != DW_TAG_type_unit && !index->damage)
            index->damage = "invalid unit";
    }
    if (status < 0)
        note_damage(index);
    finish_scope(index->root);
    save_ranges(index, index->root, "units");
}

void dwarf_index_init(struct dwarf_index *index, const struct dwarf_sections *sections,
                      const struct found_file *file, const struct debug_search *search)
{
    *index =
        (struct dwarf_index){sections->dwarf, &sections->cache, .file = file, .search = search};
    index->root = scope_create(index, &(Dwarf_Die){0});
    if (!restore_ranges(index, index->root, "units"))
        list_units(index);
    cleanup(map_deinit) struct map units = {0};
    vector_for_each(range, &index->root->inner)
        map_put(&units, range->offset, true);
    index->unit_count = units.size;
}

void dwarf_index_deinit(struct dwarf_index *index)
{
    vector_for_each(scope, &index->scopes) {
        if ((*scope)->details)
            dwarf_lines_deinit(&(*scope)->details->lines);
        free((*scope)->details);
        vector_deinit(&(*scope)->inner);
        free(*scope);
    }
    vector_deinit(&index->scopes);
    map_deinit(&index->restored);
    map_deinit_and_free(&index->qualified_names);
}

Dwarf_Die *dwarf_index_unit(struct dwarf_index *index, uint64_t address)
{
    struct dwarf_scope *unit = find_inner(index, index->root, address);
    return unit ? &unit->die : NULL;
}

static const char *qualified_name(struct dwarf_index *index, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin = *function;
    dwarf_formref_die(dwarf_attr(function, DW_AT_abstract_origin, &attribute), &origin);
    char *known = map_get_pointer(&index->qualified_names, (uintptr_t)origin.addr);
    if (known)
        return known;
    struct buffer name = {0};
    dwarf_put_qualified_name(&origin, &name);
    buffer_str(&name);
    map_put_pointer(&index->qualified_names, (uintptr_t)origin.addr, name.data);
    return (char *)name.data;
}

Dwarf_Die *dwarf_index_function(struct dwarf_index *index, uint64_t address)
{
    struct dwarf_scope *unit = find_inner(index, index->root, address);
    struct dwarf_scope *function = unit ? find_function(index, unit, address) : NULL;
    return function ? &function->die : NULL;
}

static struct dwarf_frame describe(struct dwarf_index *index, const struct dwarf_scope *unit,
                                   Dwarf_Die *function)
{
    struct dwarf_frame frame = {
        .name = string_of(function, DW_AT_name),
        .linkage_name = string_of(function, DW_AT_linkage_name),
        .first_line = inherited_number(function, DW_AT_decl_line),
    };
    if (!frame.linkage_name)
        frame.linkage_name = string_of(function, DW_AT_MIPS_linkage_name);
    if (!frame.linkage_name && frame.name && unit->details->has_scopes)
        frame.name = qualified_name(index, function);
    return frame;
}

/* libdw cannot tell that a table of strings was overwritten. No name or path has these bytes. */
static void drop_if_garbage(struct dwarf_index *index, const char **text)
{
    if (!*text || !strpbrk(*text, "\x01\x02\x03\x04\x05\x06\x07\x08\x7f\xfe\xff"))
        return;
    *text = NULL;
    index->damage = index->damage ? index->damage : "its strings are garbage";
}

static const struct dwarf_lines *lines_of(struct dwarf_index *index, struct dwarf_scope *unit)
{
    struct dwarf_lines *lines = &unit->details->lines;
    if (unit->details->has_lines)
        return lines;
    unit->details->has_lines = true;
    if (!dwarf_lines_init(lines, &unit->die, index->cache))
        note_damage(index);
    index->bytes_read += lines->program.code.left + lines->row_count * BYTES_PER_ROW;
    return lines;
}

static void locate_call(Dwarf_Files *files, Dwarf_Die *call, struct dwarf_frame *caller)
{
    caller->line = own_number(call, DW_AT_call_line);
    if (dwarf_hasattr(call, DW_AT_call_file) && files)
        caller->file = dwarf_filesrc(files, own_number(call, DW_AT_call_file), NULL, NULL);
}

/*
 * gcc splits a function to inline its start, and may inline the rest back. That reads as a call
 * from the function to itself, made from the very place where it is declared.
 */
static bool is_rejoined_part(Dwarf_Die *call, const struct dwarf_frame *callee,
                             const struct dwarf_frame *caller)
{
    return caller->name && callee->name && strcmp(caller->name, callee->name) == 0 &&
           caller->first_line == callee->first_line &&
           own_number(call, DW_AT_call_line) == callee->first_line &&
           own_number(call, DW_AT_call_column) == inherited_number(call, DW_AT_decl_column);
}

void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, dwarf_frames *frames)
{
    frames->size = 0;
    struct dwarf_scope *unit = find_inner(index, index->root, address);
    if (!unit)
        return;

    struct dwarf_scope *scope = find_function(index, unit, address);
    const struct dwarf_lines *lines = lines_of(index, unit);
    vector_push(frames, scope ? describe(index, unit, &scope->die) : (struct dwarf_frame){0});
    bool located = false;
    for (int depth = 0; scope && !located && depth < DEPTH_LIMIT; depth++) {
        if (!scope->expanded) {
            collect(index, scope, &scope->die, DW_TAG_inlined_subroutine, 0);
            finish_scope(scope);
        }
        scope = find_inner(index, scope, address);
        if (!scope)
            break;
        struct dwarf_frame callee = describe(index, unit, &scope->die);
        drop_if_garbage(index, &callee.name);
        drop_if_garbage(index, &callee.linkage_name);
        if (is_rejoined_part(&scope->die, &callee, vector_last(frames)))
            continue;
        locate_call(lines->files, &scope->die, vector_last(frames));
        /* A callee whose name is in a missing file ends the chain, at the line of its call. */
        located = !callee.name && !callee.linkage_name;
        if (!located)
            vector_push(frames, callee);
    }
    if (!located)
        vector_last(frames)->file = dwarf_lines_find(lines, address, &vector_last(frames)->line);

    const char *directory = string_of(&unit->die, DW_AT_comp_dir);
    drop_if_garbage(index, &directory);
    drop_if_garbage(index, &frames->data[0].name);
    drop_if_garbage(index, &frames->data[0].linkage_name);
    vector_for_each(frame, frames) {
        frame->directory = directory;
        drop_if_garbage(index, &frame->file);
        frame->line = frame->file ? frame->line : 0;
    }
}

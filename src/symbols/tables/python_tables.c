#include "symbols/tables/python_tables.h"

#include <stdio.h>

#include "symbols/tables/data_image.h"

/*
 * The structures are found by their shape, at each word that could be their name. Counted from the
 * name on, they are alike in every version from 3.8, free-threaded ones too.
 */
enum {
    NAME_SIZE = 128,
    WORDS_BEFORE_NAME = 3,
    ENTRY_LIMIT = 4096, /* of one table */

    METHOD_WORDS = 4, /* PyMethodDef: name, function, flags, doc */
    GETSET_WORDS = 5, /* PyGetSetDef: name, getter, setter, doc, closure */
    MODULE_WORDS = 8, /* PyModuleDef: name, doc, size, methods, slots, traverse, clear, free */
    SPEC_WORDS = 4,   /* PyType_Spec: name, sizes, flags, slots */
    TYPE_WORDS = 48,

    /* Words of a PyTypeObject. */
    BASIC_SIZE = 1,
    ITEM_SIZE = 2,
    AS_ASYNC = 7,
    AS_NUMBER = 9,
    AS_SEQUENCE = 10,
    AS_MAPPING = 11,
    AS_BUFFER = 17,
    FLAGS = 18,
    METHODS = 26,
    GETSETS = 28,
    DICT = 30,
    MRO = 40,

    /* Numbers in typeslots.h. */
    SLOT_METHODS = 64,
    SLOT_GETSETS = 73,
    SLOT_LIMIT = 128,
};

static const struct slot {
    uint8_t number; /* in typeslots.h */
    uint8_t group;  /* the word of the type that points at its group, or 0 if it is in the type */
    uint8_t word;
    const char *name;
} slots[] = {
    {52, 0, 3, "tp_dealloc"},
    {57, 0, 5, "__getattr__"},
    {68, 0, 6, "__setattr__"},
    {66, 0, 8, "__repr__"},
    {59, 0, 12, "__hash__"},
    {50, 0, 13, "__call__"},
    {70, 0, 14, "__str__"},
    {58, 0, 15, "__getattribute__"},
    {69, 0, 16, "__setattr__"},
    {71, 0, 20, "tp_traverse"},
    {51, 0, 21, "tp_clear"},
    {67, 0, 22, "tp_richcompare"},
    {62, 0, 24, "__iter__"},
    {63, 0, 25, "__next__"},
    {54, 0, 31, "__get__"},
    {55, 0, 32, "__set__"},
    {60, 0, 34, "__init__"},
    {47, 0, 35, "tp_alloc"},
    {65, 0, 36, "__new__"},
    {74, 0, 37, "tp_free"},
    {61, 0, 38, "tp_is_gc"},
    {53, 0, 44, "tp_del"},
    {80, 0, 46, "__del__"},
    {82, 0, 47, "__new__"},
    {7, AS_NUMBER, 0, "__add__"},
    {36, AS_NUMBER, 1, "__sub__"},
    {29, AS_NUMBER, 2, "__mul__"},
    {34, AS_NUMBER, 3, "__mod__"},
    {10, AS_NUMBER, 4, "__divmod__"},
    {33, AS_NUMBER, 5, "__pow__"},
    {30, AS_NUMBER, 6, "__neg__"},
    {32, AS_NUMBER, 7, "__pos__"},
    {6, AS_NUMBER, 8, "__abs__"},
    {9, AS_NUMBER, 9, "__bool__"},
    {27, AS_NUMBER, 10, "__invert__"},
    {28, AS_NUMBER, 11, "__lshift__"},
    {35, AS_NUMBER, 12, "__rshift__"},
    {8, AS_NUMBER, 13, "__and__"},
    {38, AS_NUMBER, 14, "__xor__"},
    {31, AS_NUMBER, 15, "__or__"},
    {26, AS_NUMBER, 16, "__int__"},
    {11, AS_NUMBER, 18, "__float__"},
    {14, AS_NUMBER, 19, "__iadd__"},
    {23, AS_NUMBER, 20, "__isub__"},
    {18, AS_NUMBER, 21, "__imul__"},
    {21, AS_NUMBER, 22, "__imod__"},
    {20, AS_NUMBER, 23, "__ipow__"},
    {17, AS_NUMBER, 24, "__ilshift__"},
    {22, AS_NUMBER, 25, "__irshift__"},
    {15, AS_NUMBER, 26, "__iand__"},
    {25, AS_NUMBER, 27, "__ixor__"},
    {19, AS_NUMBER, 28, "__ior__"},
    {12, AS_NUMBER, 29, "__floordiv__"},
    {37, AS_NUMBER, 30, "__truediv__"},
    {16, AS_NUMBER, 31, "__ifloordiv__"},
    {24, AS_NUMBER, 32, "__itruediv__"},
    {13, AS_NUMBER, 33, "__index__"},
    {75, AS_NUMBER, 34, "__matmul__"},
    {76, AS_NUMBER, 35, "__imatmul__"},
    {45, AS_SEQUENCE, 0, "__len__"},
    {40, AS_SEQUENCE, 1, "__add__"},
    {46, AS_SEQUENCE, 2, "__mul__"},
    {44, AS_SEQUENCE, 3, "__getitem__"},
    {39, AS_SEQUENCE, 5, "__setitem__"},
    {41, AS_SEQUENCE, 7, "__contains__"},
    {42, AS_SEQUENCE, 8, "__iadd__"},
    {43, AS_SEQUENCE, 9, "__imul__"},
    {4, AS_MAPPING, 0, "__len__"},
    {5, AS_MAPPING, 1, "__getitem__"},
    {3, AS_MAPPING, 2, "__setitem__"},
    {77, AS_ASYNC, 0, "__await__"},
    {78, AS_ASYNC, 1, "__aiter__"},
    {79, AS_ASYNC, 2, "__anext__"},
    {1, AS_BUFFER, 0, "__buffer__"},
    {2, AS_BUFFER, 1, "__release_buffer__"},
};

struct scan {
    struct data_image image;
    struct table_names *names;
    struct map owned;     /* the methods that a type or a module lists, as a set */
    size_t spare_entries; /* bounds the work on a file whose tables all overlap */
};

static bool read_name(const struct scan *scan, uint64_t address, char name[NAME_SIZE])
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    return data_image_string(&scan->image, address, name, NAME_SIZE) && *name &&
           !name[strspn(name, letters)];
}

static bool is_code_or_null(const struct scan *scan, uint64_t address)
{
    return !address || data_image_is_code(&scan->image, address);
}

static bool is_data_or_null(const struct scan *scan, uint64_t address)
{
    return !address || data_image_words(&scan->image, address, 1);
}

static void add(struct scan *scan, uint64_t function, const char *owner, const char *name,
                const char *suffix)
{
    char text[3 * NAME_SIZE];
    snprintf(text, sizeof text, "%s%s%s%s", owner, *owner ? "." : "", name, suffix);
    if (data_image_is_code(&scan->image, function))
        table_names_add(scan->names, function, text);
}

/* The next entry of a table, or NULL at the one that ends it. */
static const uint64_t *entry_at(struct scan *scan, uint64_t table, size_t index, size_t words)
{
    const uint64_t *entry = data_image_words(&scan->image, table + 8 * words * index, words);
    if (!table || !entry || !entry[0] || index == ENTRY_LIMIT || !scan->spare_entries)
        return NULL;
    scan->spare_entries--;
    return entry;
}

static bool read_method(const struct scan *scan, const uint64_t *entry, char name[NAME_SIZE])
{
    /* Less METH_CLASS, METH_STATIC and METH_COEXIST, these are all the calling conventions. */
    uint64_t flags = entry[2] & ~UINT64_C(0x70);
    return (flags == 1 || flags == 3 || flags == 4 || flags == 8 || flags == 0x80 ||
            flags == 0x82 || flags == 0x282) &&
           is_code_or_null(scan, entry[1]) && read_name(scan, entry[0], name);
}

static void add_methods(struct scan *scan, uint64_t table, const char *owner)
{
    char name[NAME_SIZE];
    const uint64_t *entry;
    for (size_t i = 0;
         (entry = entry_at(scan, table, i, METHOD_WORDS)) && read_method(scan, entry, name); i++) {
        map_put(&scan->owned, (uintptr_t)entry, true);
        add(scan, entry[1], owner, name, "");
    }
}

static void add_getsets(struct scan *scan, uint64_t table, const char *owner)
{
    char name[NAME_SIZE];
    const uint64_t *entry;
    for (size_t i = 0;
         (entry = entry_at(scan, table, i, GETSET_WORDS)) && read_name(scan, entry[0], name); i++) {
        add(scan, entry[1], owner, name, ".__get__");
        add(scan, entry[2], owner, name, ".__set__");
    }
}

/* A type is known by the last part of its name, as in Pattern for re.Pattern. */
static const char *short_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool is_type(const struct scan *scan, const uint64_t *type)
{
    if (type[-1] || type[BASIC_SIZE] >= 1 << 16 || type[ITEM_SIZE] >= 1 << 8 ||
        !(type[BASIC_SIZE] || type[FLAGS]) || type[FLAGS] > UINT32_MAX || type[DICT] || type[MRO] ||
        !is_data_or_null(scan, type[METHODS]) || !is_data_or_null(scan, type[GETSETS]))
        return false;
    for (const struct slot *slot = slots; slot < slots + ARRAY_SIZE(slots); slot++) {
        if (!slot->group && !is_code_or_null(scan, type[slot->word]))
            return false;
    }
    return true;
}

static void try_type(struct scan *scan, const uint64_t *type)
{
    char name[NAME_SIZE];
    if (!is_type(scan, type) || !read_name(scan, type[0], name))
        return;
    for (const struct slot *slot = slots; slot < slots + ARRAY_SIZE(slots); slot++) {
        const uint64_t *group =
            slot->group ? data_image_words(&scan->image, type[slot->group], slot->word + 1U) : type;
        if (group)
            add(scan, group[slot->word], short_name(name), slot->name, "");
    }
    add_methods(scan, type[METHODS], short_name(name));
    add_getsets(scan, type[GETSETS], short_name(name));
}

static bool is_slot_list(struct scan *scan, uint64_t list)
{
    size_t count = 0;
    for (const uint64_t *entry; (entry = entry_at(scan, list, count, 2)); count++) {
        if (entry[0] >= SLOT_LIMIT || count == SLOT_LIMIT)
            return false;
    }
    return count;
}

static void try_spec(struct scan *scan, const uint64_t *spec)
{
    char name[NAME_SIZE];
    if (spec[1] >> 32 >= 1 << 8 || spec[2] > UINT32_MAX || !is_slot_list(scan, spec[3]) ||
        !read_name(scan, spec[0], name) || !strchr(name, '.'))
        return;
    const uint64_t *entry;
    for (size_t i = 0; (entry = entry_at(scan, spec[3], i, 2)); i++) {
        if (entry[0] == SLOT_METHODS)
            add_methods(scan, entry[1], short_name(name));
        if (entry[0] == SLOT_GETSETS)
            add_getsets(scan, entry[1], short_name(name));
        for (const struct slot *slot = slots; slot < slots + ARRAY_SIZE(slots); slot++) {
            if (slot->number == entry[0])
                add(scan, entry[1], short_name(name), slot->name, "");
        }
    }
}

static void try_module(struct scan *scan, const uint64_t *module)
{
    char name[NAME_SIZE];
    /* Its size is -1 or that of its state, and the three words before its name are unset. */
    if (!module[-1] && !module[-2] && !module[-3] && module[2] + 1 < 1 << 20 && module[3] &&
        is_data_or_null(scan, module[3]) && is_data_or_null(scan, module[4]) &&
        is_code_or_null(scan, module[5]) && is_code_or_null(scan, module[6]) &&
        is_code_or_null(scan, module[7]) && read_name(scan, module[0], name))
        add_methods(scan, module[3], name);
}

static void scan_owners(struct scan *scan, const struct data_segment *segment)
{
    for (size_t i = WORDS_BEFORE_NAME; i < segment->count; i++) {
        const uint64_t *words = segment->words + i;
        size_t left = segment->count - i;
        if (words[0] < 1 << 8 || words[0] > UINT32_MAX)
            continue;
        if (left >= TYPE_WORDS)
            try_type(scan, words);
        if (left >= SPEC_WORDS)
            try_spec(scan, words);
        if (left >= MODULE_WORDS)
            try_module(scan, words);
    }
}

/* Cython and others give methods to their owners only at run time. */
static void scan_loose_methods(struct scan *scan, const struct data_segment *segment)
{
    char name[NAME_SIZE];
    for (size_t i = 0; i + METHOD_WORDS <= segment->count; i++) {
        const uint64_t *entry = segment->words + i;
        if (entry[1] && read_method(scan, entry, name) && !map_get(&scan->owned, (uintptr_t)entry))
            add(scan, entry[1], "", name, "");
    }
}

void python_tables_read(const struct elf_file *file, struct table_names *names)
{
    struct str imports = elf_file_section_bytes(file, ".dynstr");
    if (!imports.size || !memmem(imports.data, imports.size, "Py", 2))
        return;
    struct scan scan = {.names = names, .spare_entries = 1 << 22};
    data_image_init(&scan.image, file);
    vector_for_each(segment, &scan.image.segments)
        scan_owners(&scan, segment);
    vector_for_each(segment, &scan.image.segments)
        scan_loose_methods(&scan, segment);
    map_deinit(&scan.owned);
    data_image_deinit(&scan.image);
}

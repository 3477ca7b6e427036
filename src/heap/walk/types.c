#include "heap/walk/types.h"

#include "base/cleanup.h"
#include "base/text/text.h"
#include "cpython/dict.h"

enum {
    NAME_LIMIT = 200,
    BASE_LIMIT = 256,
    METATYPE_LIMIT = 8,
    MEMBER_LIMIT = 4096,
    BASIC_SIZE_LIMIT = 1 << 24,
    SCANNED_SIZE_LIMIT = 32 << 10,
    TYPE_SUBCLASS_BIT = 31,
    PREHEADER_SIZE = 16,

    /* PyMemberDef, which is part of the stable ABI. */
    MEMBER_KIND = 8,
    MEMBER_OFFSET = 16,
    MEMBER_FLAGS = 24,
    MEMBER_SIZE = 40,
    MEMBER_AFTER_ITEMS = 16, /* from 3.15, for the __slots__ of a tuple's subclass */
    MEMBER_OBJECT = 6,
    MEMBER_OBJECT_OR_ERROR = 16,
};

struct named_field {
    size_t place; /* of its offset, in struct walk */
    const char *name;
    enum edge_kind kind;
    uint32_t word; /* without a `place`: which one after the object's head it is */
    uint32_t first_minor, last_minor; /* 0 for no bound */
};

/* For a type that is private to its C file. */
#define WORD_AT(number, edge_kind, text, ...)                                                      \
    {                                                                                              \
        .word = (number), .kind = (edge_kind), .name = (text), __VA_ARGS__                         \
    }
#define ATTRIBUTE(field, text)                                                                     \
    {                                                                                              \
        .place = offsetof(struct walk, field), .kind = EDGE_ATTRIBUTE, .name = (text)              \
    }
#define INTERNAL(field, text)                                                                      \
    {                                                                                              \
        .place = offsetof(struct walk, field), .kind = EDGE_INTERNAL, .name = (text)               \
    }
#define FIELDS(...)                                                                                \
    .fields = (const struct named_field[])                                                         \
    {                                                                                              \
        __VA_ARGS__,                                                                               \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }
#define BY_TARGET(...)                                                                             \
    .by_target = (const struct field_by_target[])                                                  \
    {                                                                                              \
        {__VA_ARGS__},                                                                             \
        {                                                                                          \
            0                                                                                      \
        }                                                                                          \
    }

static const struct named_field weak_fields[] = {
    ATTRIBUTE(heap.weak_reference_callback, "__callback__"), {0}};

static const struct named_field future_fields[] = {
    WORD_AT(0, EDGE_ATTRIBUTE, "_loop"),
    WORD_AT(1, EDGE_ATTRIBUTE, "_callbacks[0][0]"),
    WORD_AT(2, EDGE_ATTRIBUTE, "_callbacks[0][1]"),
    WORD_AT(3, EDGE_INTERNAL, "later callbacks"),
    WORD_AT(4, EDGE_ATTRIBUTE, "exception()"),
    /* The result moved in a patch release of 3.10. */
    WORD_AT(5, EDGE_ATTRIBUTE, "result()", .last_minor = 9),
    WORD_AT(6, EDGE_ATTRIBUTE, "result()", .first_minor = 11),
    {0},
};

static const struct field_by_target task_targets[] = {
    {"coroutine", EDGE_ATTRIBUTE, "get_coro()"},
    {"_asyncio.Future", EDGE_ATTRIBUTE, "_fut_waiter"},
    {"_contextvars.Context", EDGE_INTERNAL, "context"},
    {"Context", EDGE_INTERNAL, "context"},
    {0},
};

static const struct named_field task_method_fields[] = {WORD_AT(0, EDGE_ATTRIBUTE, "__self__"),
                                                        {0}};

static const struct named_field context_fields[] = {
    WORD_AT(0, EDGE_INTERNAL, "outer context"), WORD_AT(1, EDGE_NAMESPACE, ""), {0}};

/* The value that a variable has cached is borrowed from a context. */
static const struct named_field context_variable_fields[] = {
    WORD_AT(0, EDGE_ATTRIBUTE, "name"), WORD_AT(1, EDGE_INTERNAL, "default"), {0}};

/* What the types' own tables of members do not say. */
static const struct known_type {
    const char *name;
    enum shape shape;
    bool is_complete; /* none of its other words is a reference */
    const struct named_field *fields;
    const struct field_by_target *by_target;
} known_types[] = {
    {"int", SHAPE_INT, .is_complete = true},
    {"float", SHAPE_FIELDS, .is_complete = true},
    {"complex", SHAPE_FIELDS, .is_complete = true},
    {"str", SHAPE_STR, .is_complete = true},
    {"bytes", SHAPE_FIELDS, .is_complete = true},
    {"bytearray", SHAPE_BYTEARRAY, .is_complete = true},
    {"tuple", SHAPE_TUPLE, .is_complete = true},
    {"list", SHAPE_LIST, .is_complete = true},
    {"dict", SHAPE_DICT, .is_complete = true},
    {"set", SHAPE_SET, .is_complete = true},
    {"frozenset", SHAPE_SET, .is_complete = true},
    {"frozendict", SHAPE_DICT, .is_complete = true},
    {"collections.OrderedDict", SHAPE_ORDERED_DICT, .is_complete = true},
    {"collections.deque", SHAPE_DEQUE, .is_complete = true},
    {"functools._lru_list_elem", SHAPE_CACHE_LINK, .is_complete = true},
    {"array.array", SHAPE_ARRAY, .is_complete = true},
    {"numpy.ndarray", SHAPE_NDARRAY, .is_complete = true},
    {"memoryview", .shape = SHAPE_FIELDS},
    {"cell", SHAPE_FIELDS, true, FIELDS(ATTRIBUTE(layout.cell_value, "cell_contents"))},
    {"weakref", SHAPE_FIELDS, true, .fields = weak_fields},
    {"weakproxy", SHAPE_FIELDS, true, .fields = weak_fields},
    {"weakcallableproxy", SHAPE_FIELDS, true, .fields = weak_fields},
    {"weakref.ReferenceType", SHAPE_FIELDS, true, .fields = weak_fields},
    {"weakref.ProxyType", SHAPE_FIELDS, true, .fields = weak_fields},
    {"weakref.CallableProxyType", SHAPE_FIELDS, true, .fields = weak_fields},
    {"type", SHAPE_TYPE, true,
     FIELDS(ATTRIBUTE(heap.type_base, "__base__"), ATTRIBUTE(heap.type_bases, "__bases__"),
            ATTRIBUTE(heap.type_mro, "__mro__"), INTERNAL(heap.type_subclasses, "subclasses"),
            ATTRIBUTE(heap.type_short_name, "__name__"), INTERNAL(heap.type_slots, "slots"),
            ATTRIBUTE(heap.type_qualified_name, "__qualname__"),
            INTERNAL(heap.type_module, "module"))},
    {"function", SHAPE_FIELDS,
     FIELDS(ATTRIBUTE(heap.function_code, "__code__"), ATTRIBUTE(heap.function_name, "__name__"),
            ATTRIBUTE(heap.function_defaults, "__defaults__"),
            ATTRIBUTE(heap.function_keyword_defaults, "__kwdefaults__"),
            ATTRIBUTE(heap.function_annotations, "__annotations__"),
            ATTRIBUTE(heap.function_qualified_name, "__qualname__"))},
    {"builtin_function_or_method", SHAPE_FIELDS, FIELDS(ATTRIBUTE(heap.builtin_self, "__self__"))},
    {"BaseException", SHAPE_FIELDS,
     FIELDS(ATTRIBUTE(heap.exception_args, "args"), ATTRIBUTE(heap.exception_cause, "__cause__"),
            ATTRIBUTE(heap.exception_traceback, "__traceback__"),
            ATTRIBUTE(heap.exception_context, "__context__"))},
    {"traceback", SHAPE_FIELDS, FIELDS(ATTRIBUTE(heap.traceback_next, "tb_next")),
     BY_TARGET("frame", EDGE_ATTRIBUTE, "tb_frame")},
    {"module", .shape = SHAPE_MODULE},
    {"code", .shape = SHAPE_CODE},
    {"frame", SHAPE_FRAME, true,
     FIELDS(ATTRIBUTE(heap.frame_object_back, "f_back"), ATTRIBUTE(heap.frame_globals, "f_globals"),
            ATTRIBUTE(heap.frame_object_trace, "f_trace"),
            ATTRIBUTE(heap.frame_builtins, "f_builtins"))},
    {"generator", SHAPE_GENERATOR, BY_TARGET("frame", EDGE_ATTRIBUTE, "gi_frame")},
    {"coroutine", SHAPE_GENERATOR, BY_TARGET("frame", EDGE_ATTRIBUTE, "cr_frame")},
    {"async_generator", SHAPE_GENERATOR, BY_TARGET("frame", EDGE_ATTRIBUTE, "ag_frame")},
    {"_asyncio.Task", SHAPE_FIELDS, .fields = future_fields, .by_target = task_targets},
    {"_asyncio.Future", SHAPE_FIELDS, .fields = future_fields},
    {"TaskWakeupMethWrapper", SHAPE_FIELDS, .fields = task_method_fields},
    {"TaskStepMethWrapper", SHAPE_FIELDS, .fields = task_method_fields},
    {"_asyncio.TaskStepMethWrapper", SHAPE_FIELDS, .fields = task_method_fields},
    {"_thread._local", .shape = SHAPE_THREAD_LOCAL},
    {"ContextVar", SHAPE_CONTEXT_VARIABLE, true, .fields = context_variable_fields},
    {"_contextvars.ContextVar", SHAPE_CONTEXT_VARIABLE, true, .fields = context_variable_fields},
    {"Context", SHAPE_CONTEXT, true, .fields = context_fields},
    {"_contextvars.Context", SHAPE_CONTEXT, true, .fields = context_fields},
    {"hamt", SHAPE_FIELDS, true, FIELDS(WORD_AT(0, EDGE_NAMESPACE, ""))},
    {"hamt_bitmap_node", SHAPE_CONTEXT_PAIRS, .is_complete = true},
    {"hamt_collision_node", SHAPE_CONTEXT_PAIRS, .is_complete = true},
    {"hamt_array_node", SHAPE_CONTEXT_BRANCHES, .is_complete = true},
    {"functools._lru_cache_wrapper", SHAPE_FIELDS, BY_TARGET("dict", EDGE_INTERNAL, "lru_cache")},
};

void types_deinit(struct walk *walk)
{
    map_for_each(entry, &walk->types) {
        struct heap_type *type = entry->pointer;
        vector_deinit(&type->fields);
        vector_deinit(&type->value_labels);
    }
    map_deinit_and_free(&walk->types);
}

uint32_t name_of_string(struct walk *walk, uint64_t string)
{
    uint32_t name = (uint32_t)map_get(&walk->names, string);
    if (name)
        return name;
    cleanup(buffer_deinit) struct buffer text = {0};
    if (!object_read_str(&walk->objects, string, NAME_LIMIT, &text))
        return 0;
    name = intern(&walk->graph->names, buffer_str(&text), NULL);
    map_put(&walk->names, string, name);
    return name;
}

/* The chain of its metatypes must end in `type`, which is its own. */
static bool is_type(struct walk *walk, uint64_t address)
{
    for (int depth = 0; depth < METATYPE_LIMIT; depth++) {
        if (!could_be_pointer(address) || !image_has(walk->image, address))
            return false;
        uint64_t metatype = walk_word(walk, address + walk->layout.type);
        if (!could_be_pointer(metatype) ||
            !(walk_word(walk, metatype + walk->layout.type_flags) >> TYPE_SUBCLASS_BIT & 1))
            return false;
        if (metatype == address)
            return true;
        address = metatype;
    }
    return false;
}

static uint32_t name_type(struct walk *walk, const struct object_type *type)
{
    const struct objects *objects = &walk->objects;
    cleanup(buffer_deinit) struct buffer name = {0};
    if (!type->is_static) {
        uint64_t dict = walk_word(walk, type->address + walk->heap.type_dict);
        object_read_str(objects, dict_find(objects, dict, "__module__"), NAME_LIMIT, &name);
        if (str_equal(buffer_str(&name), str_from("builtins")))
            name.size = 0;
        text_put(&name, name.size ? "." : "");
    }
    if (type->is_static ||
        !object_read_str(objects, walk_word(walk, type->address + walk->heap.type_qualified_name),
                         NAME_LIMIT, &name))
        text_put(&name, type->name);
    return intern(&walk->graph->types, buffer_str(&name), NULL);
}

/* A class written in Python may be called "list" too, but has no dot in its name. */
static const struct known_type *find_known(const struct object_type *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_types); i++) {
        if (strcmp(type->name, known_types[i].name) == 0 &&
            (type->is_static || strchr(type->name, '.')))
            return &known_types[i];
    }
    return NULL;
}

struct field_planner {
    struct walk *walk;
    struct heap_type *type;
    struct map taken;   /* offsets */
    bool follows_items; /* for the next field */
};

static void add_field(struct field_planner *planner, uint64_t offset, uint32_t label)
{
    bool is_inside = offset >= planner->walk->object_head && offset < BASIC_SIZE_LIMIT &&
                     (offset < planner->type->basic_size || planner->type->item_size);
    if (!is_inside || offset % sizeof(uint64_t) || map_get(&planner->taken, offset))
        return;
    map_put(&planner->taken, offset, true);
    vector_push(&planner->type->fields,
                (struct type_field){(uint32_t)offset, label, planner->follows_items});
}

/* This covers __slots__, and most of what C types show as attributes. */
static void add_members(struct field_planner *planner, uint64_t type)
{
    struct walk *walk = planner->walk;
    const struct objects *objects = &walk->objects;
    uint64_t member = walk_word(walk, type + walk->heap.type_members), text;
    for (int count = 0; count < MEMBER_LIMIT && (text = object_field(objects, member, 0));
         count++, member += MEMBER_SIZE) {
        uint32_t kind = object_int_field(objects, member, MEMBER_KIND);
        char name[TYPE_NAME_SIZE] = "";
        if ((kind == MEMBER_OBJECT || kind == MEMBER_OBJECT_OR_ERROR) &&
            memory_read_sparse(objects->memory, text, name, sizeof name - 1)) {
            planner->follows_items =
                object_int_field(objects, member, MEMBER_FLAGS) & MEMBER_AFTER_ITEMS;
            add_field(planner, object_field(objects, member, MEMBER_OFFSET),
                      edge_label(EDGE_ATTRIBUTE, graph_name(walk->graph, name)));
            planner->follows_items = false;
        }
    }
}

static void add_known(struct field_planner *planner, const struct known_type *known)
{
    planner->type->shape = known->shape;
    planner->type->by_target = known->by_target;
    struct walk *walk = planner->walk;
    for (const struct named_field *field = known->fields; field && field->name; field++) {
        if (walk->python.minor < field->first_minor ||
            (field->last_minor && walk->python.minor > field->last_minor))
            continue;
        uint32_t offset = walk->object_head + field->word * sizeof(uint64_t);
        if (field->place)
            memcpy(&offset, (const char *)walk + field->place, sizeof offset);
        uint32_t name = *field->name ? graph_name(walk->graph, field->name) : 0;
        add_field(planner, offset, edge_label(field->kind, name));
    }
    if (known->shape == SHAPE_THREAD_LOCAL)
        add_field(planner, thread_table_offset(walk, planner->type), edge_label(EDGE_NAMESPACE, 0));
}

/* Any word that nothing accounts for may be a reference. */
static void plan_fields(struct walk *walk, struct heap_type *type)
{
    struct field_planner planner = {.walk = walk, .type = type};
    map_put(&planner.taken, walk_word(walk, type->address + walk->heap.type_weak_list_offset),
            true);
    add_field(&planner, (uint64_t)type->dict_offset, edge_label(EDGE_NAMESPACE, 0));

    uint64_t first = walk->object_head, end = MIN(type->basic_size, SCANNED_SIZE_LIMIT);
    struct object_type base;
    uint64_t address = type->address;
    for (int depth = 0; depth < BASE_LIMIT && object_read_type(&walk->objects, address, &base);
         depth++, address = walk_word(walk, address + walk->heap.type_base)) {
        const struct known_type *known = type->shape == SHAPE_OTHER ? find_known(&base) : NULL;
        if (known)
            add_known(&planner, known);
        if (known && known->is_complete)
            first = MIN(walk_word(walk, address + walk->layout.type_basic_size), end);
        add_members(&planner, address);
    }
    if (type->shape == SHAPE_GENERATOR && walk->python.minor >= 11)
        end = walk->heap.generator_frame;
    /* The items of an int, bytes or tuple lie where a subclass's own fields would. */
    if (type->item_size && first > walk->object_head && type->shape != SHAPE_TYPE)
        end = 0;
    for (uint64_t offset = first; offset + sizeof offset <= end; offset += sizeof offset)
        add_field(&planner, offset, edge_label(EDGE_GUESS, offset));
    walk->reads_left -= MIN(walk->reads_left, type->fields.size);
    map_deinit(&planner.taken);
}

/* A compact str, and a time without a zone, are shorter than their type says. */
static uint32_t least_size(const struct walk *walk, const struct heap_type *type, const char *name)
{
    if (type->shape == SHAPE_STR)
        return walk->python.string_ascii_data;
    bool may_lack_zone = !strcmp(name, "datetime.datetime") || !strcmp(name, "datetime.time");
    return type->basic_size - (may_lack_zone ? sizeof(uint64_t) : 0);
}

struct heap_type *type_learn(struct walk *walk, uint64_t address)
{
    struct object_type read;
    if (!is_type(walk, address) || walk->graph->types.items.size >= TYPE_LIMIT)
        return NULL;
    uint64_t basic_size = walk_word(walk, address + walk->layout.type_basic_size);
    uint64_t item_size = walk_word(walk, address + walk->heap.type_item_size);
    if (basic_size < walk->object_head || basic_size > BASIC_SIZE_LIMIT ||
        item_size > BASIC_SIZE_LIMIT || !object_read_type(&walk->objects, address, &read))
        return NULL;

    struct heap_type *type = xmalloc(sizeof *type);
    *type = (struct heap_type){
        .address = address,
        .flags = read.flags,
        .id = name_type(walk, &read),
        .basic_size = (uint32_t)basic_size,
        .item_size = (uint32_t)item_size,
        .header_size =
            (read.flags & TYPE_HAS_GC && !walk->python.free_threaded ? GC_HEAD_SIZE : 0) +
            (read.flags & walk->heap.preheader_flags ? PREHEADER_SIZE : 0),
    };
    if (!(read.flags & walk->layout.managed_dict_flag))
        type->dict_offset = (int64_t)walk_word(walk, address + walk->layout.type_dict_offset);
    plan_fields(walk, type);
    type->least_block_size = type->header_size + least_size(walk, type, read.name);
    map_put_pointer(&walk->types, address, type);
    return type;
}

/* What a walk needs to know of each type, worked out when it is first met. */
#pragma once

#include "heap/walk/state.h"

/* The built-in type whose contents an object has. */
enum shape {
    SHAPE_OTHER,  /* only its fields, and any items that are a word long */
    SHAPE_FIELDS, /* only its fields */
    SHAPE_INT,
    SHAPE_STR,
    SHAPE_BYTEARRAY,
    SHAPE_TUPLE,
    SHAPE_LIST,
    SHAPE_DICT,
    SHAPE_ORDERED_DICT,
    SHAPE_SET,
    SHAPE_DEQUE,
    SHAPE_CACHE_LINK,
    SHAPE_ARRAY,
    SHAPE_NDARRAY,
    SHAPE_THREAD_LOCAL,
    SHAPE_CONTEXT_VARIABLE,
    SHAPE_CONTEXT,
    SHAPE_CONTEXT_PAIRS,    /* a node of a context's tree that has keys and values */
    SHAPE_CONTEXT_BRANCHES, /* and one that has only other nodes */
    SHAPE_MODULE,
    SHAPE_TYPE,
    SHAPE_CODE,
    SHAPE_FRAME,
    SHAPE_GENERATOR,
};

enum { /* bits of tp_flags that are part of the stable ABI */
    TYPE_IS_HEAP = 1 << 9,
    TYPE_HAS_GC = 1 << 14,
    GC_HEAD_SIZE = 16,
};

struct type_field {
    uint32_t offset, label;
    bool follows_items; /* then their size is to be added to the offset */
};

/* Names the one field of a C type that holds an object of `target_type`, wherever that field is. */
struct field_by_target {
    const char *target_type;
    enum edge_kind kind;
    const char *name;
};

struct heap_type {
    uint64_t address, flags;
    uint32_t id; /* in the graph's types */
    enum shape shape;
    uint32_t basic_size, item_size;
    uint32_t header_size; /* of what lies before an object in its block */
    uint32_t least_block_size;
    int64_t dict_offset;
    VECTOR(struct type_field) fields;        /* the words that may be references */
    const struct field_by_target *by_target; /* or NULL; the last has no `target_type` */
    VECTOR(uint32_t) value_labels;           /* from 3.11: those of an instance's values */
    bool knows_value_labels;
    uint64_t listed_count, instance_count; /* by the census, and in the graph */
};

void types_deinit(struct walk *walk);

/* NULL unless there is a type at that address. */
struct heap_type *type_learn(struct walk *walk, uint64_t address);

/* The same, but only among those that were met before. */
static inline struct heap_type *type_known(struct walk *walk, uint64_t address)
{
    return map_get_pointer(&walk->types, address);
}

static inline struct heap_type *type_of(struct walk *walk, uint64_t object)
{
    uint64_t address = walk_word(walk, object + walk->layout.type);
    struct heap_type *type = type_known(walk, address);
    return type ? type : type_learn(walk, address);
}

/* In a threading.local, the table of each thread's dict follows the list of weak references. */
static inline uint64_t thread_table_offset(struct walk *walk, const struct heap_type *type)
{
    return walk_word(walk, type->address + walk->heap.type_weak_list_offset) + sizeof(uint64_t);
}

/* The id among the graph's names of a str's text; 0 if it is no str. */
uint32_t name_of_string(struct walk *walk, uint64_t string);

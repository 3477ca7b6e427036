#include "heap/walk/containers.h"

#include "heap/walk/references.h"

enum {
    WORD = sizeof(uint64_t),
    SHARED_KEYS_LIMIT = 64,
};

uint64_t read_list(struct walk *walk, uint64_t list)
{
    uint64_t count = walk_word(walk, list + walk->layout.size);
    uint64_t allocated = walk_word(walk, list + walk->heap.list_allocated);
    uint64_t items = walk_word(walk, list + walk->layout.list_items);
    refer_to_items(walk, items, count, 0);
    if (items) /* a free-threaded build has the table's capacity before it */
        own_buffer(walk, items - (walk->python.free_threaded ? WORD : 0));
    return allocated == UINT64_MAX ? 0 : allocated * WORD; /* it is -1 during a sort */
}

struct dict_table {
    uint64_t first_key, count; /* a value follows its key */
    uint64_t entry_size, capacity, bytes;
};

static inline struct dict_table read_table(struct walk *walk, uint64_t keys)
{
    const struct object_layout *layout = &walk->layout;
    uint64_t slots, index_bytes, entry_size = UINT64_C(3) * WORD;
    if (layout->keys_log2_index_bytes) {
        slots = UINT64_C(1) << (image_u8(walk->image, keys + walk->heap.keys_log2_size) & 63);
        index_bytes =
            UINT64_C(1) << (image_u8(walk->image, keys + layout->keys_log2_index_bytes) & 63);
        entry_size -= image_u8(walk->image, keys + layout->keys_kind) ? WORD : 0; /* no hash */
    } else {
        slots = walk_word(walk, keys + layout->keys_size);
        index_bytes = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);
    }
    uint64_t head = layout->keys_indices + index_bytes, capacity = slots * 2 / 3;
    return (struct dict_table){keys + head + entry_size - UINT64_C(2) * WORD,
                               walk_word(walk, keys + layout->keys_count), entry_size, capacity,
                               head + capacity * entry_size};
}

uint64_t read_dict(struct walk *walk, uint64_t dict)
{
    uint64_t keys = walk_word(walk, dict + walk->layout.dict_keys);
    uint64_t values = walk_word(walk, dict + walk->layout.dict_values);
    struct dict_table table = read_table(walk, keys);
    if (!walk_afford(walk, table.count))
        return 0;
    for (uint64_t i = 0; i < table.count; i++) {
        uint64_t entry = table.first_key + i * table.entry_size;
        uint64_t value =
            walk_word(walk, values ? values + walk->layout.values_items + i * WORD : entry + WORD);
        if (!value)
            continue;
        uint32_t key = node_at(walk, walk_word(walk, entry), true);
        refer(walk, value,
              key == NO_NODE ? edge_label(EDGE_MEMBER, MEMBER_ANY) : edge_label(EDGE_VALUE, key));
        if (!values) /* shared keys belong to the class */
            add_edge(walk, key, edge_label(EDGE_MEMBER, MEMBER_KEY));
    }
    uint64_t value_count = !values ? 0
                           : walk->heap.keys_usable
                               ? table.count + walk_word(walk, keys + walk->heap.keys_usable)
                               : table.capacity;
    bool owns_keys = walk_word(walk, keys) == 1 && table.capacity;
    own_buffer(walk, owns_keys ? keys : 0);
    if (values) { /* 3.11 and 3.12 have a prefix before them, which ends in its own size */
        bool has_prefix = walk->python.minor == 11 || walk->python.minor == 12;
        own_buffer(walk, values - (has_prefix ? image_u8(walk->image, values - 1) : 0));
    }
    return value_count * WORD + (owns_keys ? table.bytes : 0);
}

uint64_t shared_keys_size(struct walk *walk, uint64_t type)
{
    /* ht_cached_keys follows ht_qualname in every version. */
    uint64_t keys = walk_word(walk, type + walk->heap.type_qualified_name + WORD);
    own_buffer(walk, keys);
    return keys ? read_table(walk, keys).bytes : 0;
}

__attribute__((noinline)) static void learn_value_labels(struct walk *walk, struct heap_type *type)
{
    uint64_t keys = walk_word(walk, type->address + walk->layout.type_cached_keys);
    struct dict_table table = read_table(walk, keys);
    for (uint64_t i = 0; keys && i < MIN(table.count, SHARED_KEYS_LIMIT); i++) {
        uint32_t name =
            name_of_string(walk, walk_word(walk, table.first_key + i * table.entry_size));
        vector_push(&type->value_labels,
                    name ? edge_label(EDGE_ATTRIBUTE, name) : edge_label(EDGE_MEMBER, MEMBER_ANY));
    }
    type->knows_value_labels = true;
}

/* An instance has bare values until something asks for its dict. */
__attribute__((flatten)) void read_managed_attributes(struct walk *walk, uint64_t object,
                                                      struct heap_type *type)
{
    const struct object_layout *layout = &walk->layout;
    uint64_t dict = walk_word(walk, object - layout->managed_dict_before), values = 0;
    if (dict && !(dict & 1)) {
        refer(walk, dict, edge_label(EDGE_NAMESPACE, 0));
        return;
    }
    if (!type->knows_value_labels)
        learn_value_labels(walk, type);
    uint64_t count = type->value_labels.size;
    if (dict) { /* 3.12 keeps them, less 1, in the dict's place */
        values = dict + 1;
    } else if (layout->managed_values_before) {
        values = walk_word(walk, object - layout->managed_values_before);
    } else if (type->flags & layout->inline_values_flag &&
               image_u8(walk->image, object + type->basic_size + layout->values_valid)) {
        values = object + type->basic_size;
        count = MIN(count, image_u8(walk->image, values)); /* their capacity */
    }
    for (uint64_t i = 0; values && i < count; i++) {
        refer(walk, walk_word(walk, values + layout->values_items + i * WORD),
              type->value_labels.data[i]);
    }
}

/* The next five types are private to their C files, and have not changed since 3.8. */

uint64_t read_ordered_dict(struct walk *walk, uint64_t dict)
{
    enum { /* after the dict: the first node, the last, their table and its size */
        FIRST_NODE = WORD,
        TABLE = 3 * WORD,
        TABLE_SIZE = 4 * WORD,
        NODE_NEXT = 2 * WORD, /* after a key and its hash */
        NODE_SIZE = 4 * WORD,
    };
    uint64_t tail = dict + walk->layout.dict_values;
    uint64_t count = walk_word(walk, dict + walk->layout.dict_used);
    own_buffer(walk, walk_word(walk, tail + TABLE));
    uint64_t node = walk_afford(walk, count) ? walk_word(walk, tail + FIRST_NODE) : 0;
    for (uint64_t i = 0; i < count && node; i++, node = walk_word(walk, node + NODE_NEXT))
        own_buffer(walk, node);
    return read_dict(walk, dict) + walk_word(walk, tail + TABLE_SIZE) * WORD + count * NODE_SIZE;
}

uint64_t read_set(struct walk *walk, uint64_t set)
{
    enum {
        ENTRY_SIZE = 2 * WORD /* a key and its hash, which is -1 once it is deleted */
    };
    uint64_t table = walk_word(walk, set + walk->layout.set_table);
    uint64_t count = walk_word(walk, set + walk->layout.set_mask) + 1;
    if (!walk_afford(walk, count))
        return 0;
    for (uint64_t i = 0; i < count; i++) {
        if (walk_word(walk, table + i * ENTRY_SIZE + WORD) != UINT64_MAX)
            refer(walk, walk_word(walk, table + i * ENTRY_SIZE),
                  edge_label(EDGE_MEMBER, MEMBER_ANY));
    }
    if (table == set + walk->heap.set_small_table)
        return 0;
    own_buffer(walk, table);
    return count * ENTRY_SIZE;
}

uint64_t read_deque(struct walk *walk, uint64_t deque)
{
    enum { /* from the deque's length on; and a block is a link, its items and the next link */
        LEFT_BLOCK = WORD,
        LEFT_INDEX = 3 * WORD,
        BLOCK_ITEMS = 64,
        BLOCK_NEXT = (BLOCK_ITEMS + 1) * WORD,
    };
    uint64_t head = deque + walk->layout.size, count = walk_word(walk, head);
    uint64_t block = walk_word(walk, head + LEFT_BLOCK), first = walk_word(walk, head + LEFT_INDEX);
    if (first >= BLOCK_ITEMS || !walk_afford(walk, count))
        return 0;
    uint64_t blocks = (first + count + BLOCK_ITEMS - 1) / BLOCK_ITEMS;
    own_buffer(walk, count ? 0 : block); /* an empty deque has one too */
    for (uint64_t done = 0, run; done < count && block; done += run, first = 0) {
        run = MIN(count - done, BLOCK_ITEMS - first);
        own_buffer(walk, block);
        refer_to_items(walk, block + (1 + first) * WORD, run, done);
        block = walk_word(walk, block + BLOCK_NEXT);
    }
    return blocks * (BLOCK_NEXT + WORD);
}

void read_cache_link(struct walk *walk, uint64_t link)
{
    enum { /* after the object's head come two borrowed links, and a hash */
        KEY = 3 * WORD,
        RESULT = 4 * WORD,
    };
    uint64_t head = link + walk->object_head;
    refer(walk, walk_word(walk, head + KEY),
          edge_label(EDGE_INTERNAL, graph_name(walk->graph, "key")));
    refer(walk, walk_word(walk, head + RESULT),
          edge_label(EDGE_INTERNAL, graph_name(walk->graph, "result")));
    /* The cache counts one reference for its dict, and one for its ring of links. */
    walk->unexplained.data[walk->graph->nodes.size]--;
}

uint64_t read_array(struct walk *walk, uint64_t array)
{
    enum { /* from the array's length on */
        ITEMS = WORD,
        ALLOCATED = 2 * WORD,
        DESCRIPTION = 3 * WORD,
        ITEM_SIZE = 4, /* in the description, after the type code */
    };
    uint64_t head = array + walk->layout.size;
    own_buffer(walk, walk_word(walk, head + ITEMS));
    return walk_word(walk, head + ALLOCATED) *
           object_int_field(&walk->source->objects, walk_word(walk, head + DESCRIPTION), ITEM_SIZE);
}

/* PyArrayObject_fields and PyArray_Descr, which are part of NumPy's ABI. */
uint64_t read_ndarray(struct walk *walk, uint64_t array)
{
    enum { /* after the object's head */
        DATA = 0,
        AXIS_COUNT = WORD,
        SHAPE = 2 * WORD,
        BASE = 4 * WORD,
        DTYPE = 5 * WORD,
        FLAGS = 6 * WORD,
        DTYPE_KIND = WORD,
        DTYPE_SIZE = 2 * WORD, /* with the alignment; NumPy 2 has flags there, and then the size */
        OWNS_DATA = 4,
        AXIS_LIMIT = 64,
    };
    uint64_t head = array + walk->object_head, dtype = walk_word(walk, head + DTYPE);
    refer(walk, walk_word(walk, head + BASE),
          edge_label(EDGE_ATTRIBUTE, graph_name(walk->graph, "base")));
    refer(walk, dtype, edge_label(EDGE_ATTRIBUTE, graph_name(walk->graph, "dtype")));
    uint64_t axes = MIN(image_u32(walk->image, head + AXIS_COUNT), AXIS_LIMIT), count = 1;
    uint64_t shape_bytes = 2 * axes * WORD; /* with the strides */
    own_buffer(walk, walk_word(walk, head + SHAPE));
    if (!(image_u32(walk->image, head + FLAGS) & OWNS_DATA))
        return shape_bytes;
    own_buffer(walk, walk_word(walk, head + DATA));
    for (uint64_t i = 0; i < axes; i++)
        count *= walk_word(walk, walk_word(walk, head + SHAPE) + i * WORD);
    dtype += walk->object_head;
    if (image_u8(walk->image, dtype + DTYPE_KIND) == 'O')
        refer_to_items(walk, walk_word(walk, head + DATA), count, 0);
    uint64_t old = walk_word(walk, dtype + DTYPE_SIZE);
    return shape_bytes +
           count * (old >> 32 ? (uint32_t)old : walk_word(walk, dtype + DTYPE_SIZE + WORD));
}

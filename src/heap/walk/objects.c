#include "heap/walk/objects.h"

#include "heap/walk/containers.h"
#include "heap/walk/contexts.h"
#include "heap/walk/frames.h"
#include "heap/walk/references.h"

enum {
    WORD = sizeof(uint64_t),
    SIZE_BITS = 44, /* a larger size is garbage */
    INTERNED_MASK = 3,
};

static uint64_t string_size(struct walk *walk, uint64_t string)
{
    const struct python_layout *python = &walk->python;
    const struct heap_layout *heap = &walk->heap;
    uint32_t state = image_u32(walk->image, string + python->string_state);
    bool is_compact = state >> python->string_compact_bit & 1;
    bool is_plain = is_compact && state >> python->string_ascii_bit & 1;
    uint64_t length = walk_word(walk, string + python->string_length);
    uint64_t head = is_plain     ? python->string_ascii_data
                    : is_compact ? python->string_compact_data
                                 : heap->string_size;
    uint64_t data = is_compact ? string + head : walk_word(walk, string + python->string_pointer);
    uint64_t size = head + (length + 1) * (state >> python->string_kind_bit & 7);
    own_buffer(walk, is_compact ? 0 : data);

    /* It may keep copies of itself in other encodings. */
    uint64_t utf8 = is_plain ? 0 : walk_word(walk, string + heap->string_utf8);
    if (utf8 && utf8 != data) {
        size += walk_word(walk, string + heap->string_utf8_length) + 1;
        own_buffer(walk, utf8);
    }
    uint64_t wide = heap->string_wide ? walk_word(walk, string + heap->string_wide) : 0;
    if (wide && wide != data) {
        size += ((is_plain ? length : walk_word(walk, string + heap->string_wide_length)) + 1) * 4;
        own_buffer(walk, wide);
    }

    if (state & INTERNED_MASK) /* the table of interned strings does not count its two references */
        walk->unexplained.data[walk->graph->nodes.size] += 2;
    return size;
}

static uint64_t item_count(struct walk *walk, uint64_t object, const struct heap_type *type)
{
    if (!type->item_size)
        return 0;
    uint64_t size = walk_word(walk, object + walk->layout.size);
    if (type->shape != SHAPE_INT)
        return size;
    return walk->python.minor >= 12 ? size >> 3 : (int64_t)size < 0 ? -size : size;
}

static uint64_t round_to_words(uint64_t size)
{
    return (size + WORD - 1) / WORD * WORD;
}

static uint64_t int_size(const struct walk *walk, const struct heap_type *type, uint64_t digits)
{
    return (walk->python.minor >= 12 ? type->basic_size : walk->layout.int_digits) +
           (walk->python.minor >= 11 ? MAX(digits, 1) : digits) * type->item_size;
}

/* Returns what __sizeof__ would, which for most types is `size`. */
static uint64_t read_contents(struct walk *walk, uint64_t object, const struct heap_type *type,
                              uint64_t count, uint64_t size)
{
    switch (type->shape) {
    case SHAPE_OTHER:
        if (type->item_size == WORD && count <= walk->words_at_once && walk_afford(walk, count))
            guess_range(walk, object,
                        (struct image_range){object + type->basic_size, object + size});
        return size;
    case SHAPE_INT:
        return int_size(walk, type, count);
    case SHAPE_CODE:
        return round_to_words(size);
    case SHAPE_STR:
        return string_size(walk, object);
    case SHAPE_BYTEARRAY: {
        uint64_t allocated = walk_word(walk, object + walk->heap.bytearray_allocated);
        bool has_storage = allocated && walk->heap.bytearray_storage;
        /* The pointer to its data follows their capacity. */
        uint32_t field = walk->heap.bytearray_storage ?: walk->heap.bytearray_allocated + WORD;
        own_buffer(walk, allocated ? walk_word(walk, object + field) : 0);
        return size + allocated + (has_storage ? walk->python.bytes_data + 1 : 0);
    }
    case SHAPE_TUPLE:
        refer_to_items(walk, object + walk->layout.tuple_items, count, 0);
        return size;
    case SHAPE_LIST:
        return size + read_list(walk, object);
    case SHAPE_DICT:
        return size + read_dict(walk, object);
    case SHAPE_ORDERED_DICT:
        return size + read_ordered_dict(walk, object);
    case SHAPE_SET:
        return size + read_set(walk, object);
    case SHAPE_DEQUE:
        return size + read_deque(walk, object);
    case SHAPE_CACHE_LINK:
        read_cache_link(walk, object);
        return size;
    case SHAPE_ARRAY:
        return size + read_array(walk, object);
    case SHAPE_NDARRAY:
        return size + read_ndarray(walk, object);
    case SHAPE_THREAD_LOCAL:
        vector_push(&walk->thread_tables,
                    walk_word(walk, object + thread_table_offset(walk, type)));
        return size;
    case SHAPE_CONTEXT_PAIRS:
        read_context_pairs(walk, object + type->basic_size, count);
        return size;
    case SHAPE_CONTEXT_BRANCHES:
        read_context_branches(walk, object);
        return size;
    case SHAPE_TYPE:
        return is_static_type(walk, object, type)
                   ? walk->heap.static_type_size
                   : walk->heap.heap_type_size + shared_keys_size(walk, object);
    case SHAPE_FRAME:
        return read_frame_object(walk, object);
    case SHAPE_GENERATOR:
        return read_generator(walk, object, type->basic_size);
    default:
        return size;
    }
}

static bool refer_by_target(struct walk *walk, uint64_t word, const struct field_by_target *rule)
{
    uint32_t node = node_at(walk, word, false);
    const struct heap_type *target = node == NO_NODE ? NULL : type_of(walk, word);
    for (; target && rule->target_type; rule++) {
        if (strcmp(intern_get(&walk->graph->types, target->id).data, rule->target_type) == 0) {
            add_edge(walk, node, edge_label(rule->kind, graph_name(walk->graph, rule->name)));
            return true;
        }
    }
    return false;
}

static void read_fields(struct walk *walk, uint64_t object, const struct heap_type *type,
                        uint64_t count)
{
    /* A named tuple of C's lists its items among its members, and a static type is short. */
    uint64_t first = type->shape == SHAPE_TUPLE ? walk->layout.tuple_items + count * WORD : 0;
    uint64_t end = is_static_type(walk, object, type) ? walk->heap.static_type_size : UINT64_MAX;
    if (!walk_afford(walk, type->fields.size))
        return;
    vector_for_each(field, &type->fields) {
        uint64_t offset = field->offset + (field->follows_items ? count * type->item_size : 0);
        uint64_t word = walk_word(walk, object + offset);
        if (!word || offset < first || offset >= end)
            continue;
        if (type->shape == SHAPE_MODULE)
            scan_module_state(walk, word, field->offset);
        if (label_kind(field->label) != EDGE_GUESS)
            refer(walk, word, field->label);
        else if (!type->by_target || !refer_by_target(walk, word, type->by_target))
            guess(walk, word, field->offset);
    }
}

/*
 * Finds the tracked objects in the blocks of an allocator that pyweft does not know. It has none in
 * the page of an object that was listed.
 */
static void meet_neighbours(struct walk *walk, uint64_t object)
{
    for (uint64_t link = object - GC_HEAD_SIZE; link < object; link += WORD) {
        uint64_t neighbour = (walk_word(walk, link) & ~UINT64_C(3)) + GC_HEAD_SIZE;
        if ((neighbour ^ object) >= PAGE_BYTES ||
            walk->graph->nodes.size >= walk->index.sealed_count)
            node_at(walk, neighbour, false);
    }
}

/* This is the hot loop's body, so all that it calls here is inlined. */
__attribute__((flatten)) void read_object(struct walk *walk, uint64_t object)
{
    struct heap_graph *graph = walk->graph;
    struct heap_type *type = type_known(walk, walk_word(walk, object + walk->layout.type));
    struct heap_node node = {.first_edge = (uint32_t)graph->edges.size,
                             .type = type->id,
                             .is_tracked = is_tracked(walk, object, type)};
    type->instance_count++;
    walk->unexplained.data[graph->nodes.size] += reference_count(walk, object);
    if (node.is_tracked && !walk->python.free_threaded)
        meet_neighbours(walk, object);

    uint64_t count = item_count(walk, object, type);
    uint64_t size = type->basic_size + count * type->item_size;
    if (type->fields.size)
        read_fields(walk, object, type, count);
    if (type->flags & walk->layout.managed_dict_flag) {
        read_managed_attributes(walk, object, type);
    } else if (type->dict_offset < 0) { /* after the items */
        uint64_t end = object + round_to_words(size);
        refer(walk, walk_word(walk, end + (uint64_t)type->dict_offset),
              edge_label(EDGE_NAMESPACE, 0));
    }
    size = read_contents(walk, object, type, count, size);
    if (size >> SIZE_BITS)
        size = type->basic_size;
    graph_add_object(graph, node, object,
                     size + (is_static_type(walk, object, type) ? 0 : type->header_size));
}

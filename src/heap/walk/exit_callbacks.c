/*
 * The place of struct atexit_state varies with the architecture and the patch release, so it is
 * recognised by its contents: a table, the number of its entries, and its capacity.
 */
#include "heap/walk/exit_callbacks.h"

#include "heap/walk/references.h"

enum {
    WORD = sizeof(uint64_t),
    CAPACITY_STEP = 16,

    /* In an entry. */
    FUNCTION = 0,
    ARGUMENTS = WORD,
    KEYWORDS = 2 * WORD,
};

static bool has_shape(struct walk *walk, uint64_t object, enum shape shape)
{
    const struct heap_type *type =
        node_at(walk, object, false) == NO_NODE ? NULL : type_of(walk, object);
    return type && type->shape == shape;
}

static bool is_entry(struct walk *walk, uint64_t entry)
{
    if (index_find(&walk->index, entry) != NO_NODE || !image_has(walk->image, entry))
        return false;
    uint64_t keywords = walk_word(walk, entry + KEYWORDS);
    return has_shape(walk, walk_word(walk, entry + ARGUMENTS), SHAPE_TUPLE) &&
           (!keywords || has_shape(walk, keywords, SHAPE_DICT)) &&
           node_at(walk, walk_word(walk, entry + FUNCTION), false) != NO_NODE;
}

/* The number of entries if the state is at that address, or 0. One that was unregistered is NULL.
 */
static uint64_t count_entries(struct walk *walk, uint64_t state)
{
    uint64_t table = walk_word(walk, state), count = image_u32(walk->image, state + WORD);
    uint64_t capacity = image_u32(walk->image, state + WORD + sizeof(uint32_t));
    if (!could_be_pointer(table) || !count || count > capacity || capacity % CAPACITY_STEP ||
        !image_has(walk->image, table) || count > walk->words_at_once || !walk_afford(walk, count))
        return 0;
    bool has_any = false;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry = walk_word(walk, table + i * WORD);
        if (entry && !is_entry(walk, entry))
            return 0;
        has_any |= entry != 0;
    }
    return has_any ? count : 0;
}

static void refer_by_name(struct walk *walk, uint64_t field, const char *name)
{
    refer(walk, walk_word(walk, field), edge_label(EDGE_INTERNAL, graph_name(walk->graph, name)));
}

void read_exit_callbacks(struct walk *walk, uint64_t interpreter)
{
    if (walk->python.minor < 10 || walk->python.minor > 13)
        return;
    for (uint64_t offset = 0; offset < walk->heap.interpreter_size; offset += WORD) {
        if (!image_has(walk->image, interpreter + offset))
            continue;
        uint64_t count = count_entries(walk, interpreter + offset);
        for (uint64_t i = 0; i < count; i++) {
            uint64_t entry = walk_word(walk, walk_word(walk, interpreter + offset) + i * WORD);
            if (!entry)
                continue;
            refer_by_name(walk, entry + FUNCTION, "function");
            refer_by_name(walk, entry + ARGUMENTS, "args");
            refer_by_name(walk, entry + KEYWORDS, "kwargs");
        }
        if (count)
            return;
    }
}

#include "heap/walk/references.h"

#include "heap/allocators/table.h"

bool is_static_data(const struct walk *walk, uint64_t address)
{
    vector_for_each(data, &walk->source->statics) {
        if (address >= data->range.start && address < data->range.end)
            return true;
    }
    return false;
}

/* 0 unless an allocator has a block that starts there. */
static uint64_t block_size(struct walk *walk, uint64_t block)
{
    uint64_t size = 0;
    for (int kind = 0; kind < ALLOCATOR_COUNT && !size; kind++)
        size = allocators[kind]->block_size(walk->image, &walk->heap, &walk->claims, block);
    return size;
}

/* Any small number before a pointer to a class looks like an object, so a guess needs more. */
static bool is_convincing(struct walk *walk, uint64_t address)
{
    const struct heap_type *type =
        has_plausible_count(walk, address) ? type_of(walk, address) : NULL;
    if (!type || is_static_type(walk, address, type))
        return type;
    if (is_static_data(walk, address)) {
        return reference_count(walk, address) == COUNT_IMMORTAL ||
               !(type->flags & (TYPE_IS_HEAP | TYPE_HAS_GC));
    }
    /* Such as a module's state, which holds classes: where the C heap is low, they pass as counts.
     */
    uint64_t count = walk_word(walk, address);
    if (!walk->python.free_threaded && count % sizeof count == 0 && image_has(walk->image, count) &&
        has_plausible_count(walk, count) && type_of(walk, count))
        return false;
    uint64_t size = block_size(walk, address - type->header_size);
    if (!size && block_size(walk, address)) /* its header would be in another block */
        return false;
    return (!size || size >= type->least_block_size) &&
           (!(type->flags & TYPE_HAS_GC) || has_sound_links(walk, address));
}

uint32_t discover(struct walk *walk, uint64_t address, bool is_certain)
{
    bool is_object = could_be_pointer(address) && image_has(walk->image, address) &&
                     (is_certain ? reference_count(walk, address) > 0 && type_of(walk, address)
                                 : is_convincing(walk, address));
    if (!is_object || index_count(&walk->index) >= NODE_LIMIT / 2) {
        walk->graph->facts.broken_count += is_certain;
        return NO_NODE;
    }
    vector_push(&walk->unexplained, 0);
    return index_add_late(&walk->index, address);
}

void refer_to_items(struct walk *walk, uint64_t items, uint64_t count, uint64_t first_index)
{
    if (!walk_afford(walk, count))
        return;
    for (uint64_t i = 0; i < count; i++)
        refer(walk, walk_word(walk, items + i * sizeof items),
              edge_label(EDGE_ITEM, first_index + i));
}

/* Only the first pointer to a block gets its contents, which keeps the walk linear. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded by `depth` */
static void scan_block(struct walk *walk, uint64_t block, uint32_t label, int depth)
{
    if (!image_has(walk->image, block) || map_get(&walk->scanned_blocks, block))
        return;
    /* A link of the collector's points to the head before an object, which is read as that. */
    if (index_find(&walk->index, block + GC_HEAD_SIZE) != NO_NODE)
        return;
    uint64_t header = debug_domain(walk, block - DEBUG_HEADER_SIZE) ? DEBUG_HEADER_SIZE : 0;
    uint64_t size = block_size(walk, block - header);
    uint64_t count = (size - MIN(size, header)) / sizeof block;
    if (!count || count > walk->words_at_once || !walk_afford(walk, count))
        return;
    map_put(&walk->scanned_blocks, block, true);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t word = walk_word(walk, block + i * sizeof word);
        if (!could_be_pointer(word))
            continue;
        uint32_t node = index_find(&walk->index, word);
        if (node != NO_NODE)
            add_edge(walk, node, label);
        else if (depth > 1)
            scan_block(walk, word, label, depth - 1);
    }
}

void scan_module_state(struct walk *walk, uint64_t word, uint64_t offset)
{
    enum {
        STATE_DEPTH = 3 /* as for a table of pointers to structures, like that of atexit */
    };
    if (!could_be_pointer(word) || index_find(&walk->index, word) != NO_NODE)
        return;
    map_remove(&walk->scanned_blocks, word);
    scan_block(walk, word, edge_label(EDGE_GUESS, offset), STATE_DEPTH);
}

void guess(struct walk *walk, uint64_t word, uint64_t offset)
{
    if (!could_be_pointer(word))
        return;
    uint32_t node = node_at(walk, word, false), label = edge_label(EDGE_GUESS, offset);
    if (node != NO_NODE)
        add_edge(walk, node, label);
    else
        scan_block(walk, word, label, 1);
}

void guess_range(struct walk *walk, uint64_t base, struct image_range range)
{
    for (uint64_t at = range.start, end; at < range.end; at = end) {
        end = at + MIN(range.end - at, PAGE_BYTES - at % PAGE_BYTES);
        if (!image_has(walk->image, at))
            continue;
        for (; at < end; at += sizeof at)
            guess(walk, walk_word(walk, at), at - base);
    }
}

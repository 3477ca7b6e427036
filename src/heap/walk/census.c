#include "heap/walk/census.h"

#include "heap/allocators/table.h"
#include "heap/walk/header.h"

enum {
    HEADER_LIMIT = 32,
    COMMON_TYPE_COUNT = 1000,
};

struct census {
    struct walk *walk;
    enum allocator_kind allocator;
    object_list storages; /* from 3.15, the bytes objects that are the insides of bytearrays */
};

/*
 * Whether a block may only look like an object of the type. Resizing a tuple leaves a copy whose
 * count is not 0, glibc's caches of freed blocks pass for used, and C structures have small numbers
 * before pointers to classes. To check every object would mean reading all over the heap.
 */
static bool is_doubtful(const struct census *census, const struct heap_type *type)
{
    return census->allocator == ALLOCATOR_GLIBC || type->shape == SHAPE_TUPLE ||
           type->listed_count < COMMON_TYPE_COUNT;
}

/*
 * Buffers share the blocks, and a short one leaves the type of the block's last object in place. So
 * the type must agree with the block's size, and with where in the block the object starts.
 */
static inline bool try_block(struct census *census, uint64_t block, uint64_t size, bool may_learn)
{
    struct walk *walk = census->walk;
    for (uint64_t offset = 0; offset <= HEADER_LIMIT && offset + walk->object_head <= size;
         offset += INDEX_GRAIN) {
        uint64_t object = block + offset;
        if (!has_plausible_count(walk, object))
            continue;
        uint64_t address = walk_word(walk, object + walk->layout.type);
        struct heap_type *type = may_learn ? type_of(walk, object) : type_known(walk, address);
        if (!type || type->header_size != offset || type->least_block_size > size)
            continue;
        if (type->flags & TYPE_HAS_GC && is_doubtful(census, type) &&
            !has_sound_links(walk, object))
            continue;
        type->listed_count++;
        index_mark(&walk->index, object);
        if (type->shape == SHAPE_BYTEARRAY && walk->heap.bytearray_storage)
            vector_push(&census->storages, walk_word(walk, object + walk->heap.bytearray_storage));
        return true;
    }
    return false;
}

__attribute__((flatten)) static void visit_block(void *context, uint64_t block, uint64_t size)
{
    struct census *census = context;
    if (block % INDEX_GRAIN)
        return;
    char domain = size > DEBUG_HEADER_SIZE ? debug_domain(census->walk, block) : '\0';
    if (domain && domain != 'o')
        return;
    if (domain) {
        block += DEBUG_HEADER_SIZE;
        size -= DEBUG_HEADER_SIZE;
    }
    if (!try_block(census, block, size, false))
        try_block(census, block, size, true);
}

void census_take(struct walk *walk)
{
    struct census census = {.walk = walk};
    vector_for_each(data, &walk->source->statics)
        ranges_add(&walk->claims.variables, data->range);
    for (int kind = 0; kind < ALLOCATOR_COUNT; kind++) {
        census.allocator = kind;
        allocators[kind]->list_blocks(walk->image, &walk->heap, &walk->claims,
                                      (struct block_visitor){visit_block, &census},
                                      &walk->graph->facts.allocators[kind]);
    }
    vector_for_each(storage, &census.storages)
        index_unmark(&walk->index, *storage);
    vector_deinit(&census.storages);
    index_seal(&walk->index);
}

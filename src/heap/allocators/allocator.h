/*
 * The allocators that Python objects come from. Each is recognised by its own headers in memory,
 * so no symbol is needed, and a damaged header costs only the blocks that it describes.
 */
#pragma once

#include "cpython/heap_layout.h"
#include "heap/copy/image.h"
#include "heap/graph.h"

struct block_visitor {
    void (*visit)(void *context, uint64_t address, uint64_t size);
    void *context;
};

/* The memory that the allocators have recognised as theirs. A zeroed one is empty. */
struct claims {
    image_ranges variables; /* given: those of the program and its libraries, malloc's among them */
    image_ranges arenas;    /* of pymalloc and mimalloc, which are listed before glibc's blocks */
    struct map mapped_blocks; /* the page where glibc has mapped a block on its own -> its size */
};

struct allocator {
    /* Visits each block that is in use, and adds to `claims` and `usage`. */
    void (*list_blocks)(struct image *image, const struct heap_layout *layout,
                        struct claims *claims, struct block_visitor visitor,
                        struct allocator_usage *usage);

    /* The size of the block that starts at `address`, or 0 if this allocator has none there. */
    uint64_t (*block_size)(struct image *image, const struct heap_layout *layout,
                           const struct claims *claims, uint64_t address);

    /* A quick test for the time of the copy, which needs only the pages below `page`. */
    bool (*is_in_arena)(struct image *image, const struct heap_layout *layout, uint64_t page);
};

extern const struct allocator pymalloc_allocator, mimalloc_allocator, glibc_allocator;

/* `address` is each multiple of `alignment` in the image in turn. */
#define image_for_each_aligned(address, image, alignment)                                          \
    vector_for_each(each_range, &(image)->ranges)                                                  \
        for (uint64_t address = (each_range->start + (alignment)-1) / (alignment) * (alignment);   \
             (address) < each_range->end; (address) += (alignment))

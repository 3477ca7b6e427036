/*
 * A packed copy of a process's private memory, which can be read at any address. What it lacks
 * reads as zeros, as a page that was never touched would.
 */
#pragma once

#include "heap/copy/pack.h"
#include "heap/copy/ranges.h"
#include "target/address_space.h"

enum {
    IMAGE_CACHE_PAGES = 2048,
    ADDRESS_BITS = 48, /* no allocator uses more */
};

struct heap_layout;

struct image {
    struct memory_reader reader;      /* see image_memory */
    const struct address_space *code; /* whose files have the constants; or NULL */

    image_ranges ranges;   /* of the pages that it has, in the order in which they were added */
    image_ranges mappings; /* what the process may write to, touched or not; joined */
    uint64_t added_bytes, packed_bytes;

    /* Tells from the pages so far whether one is in an allocator's arena. It may be NULL. */
    bool (*is_in_arena)(struct image *image, const struct heap_layout *layout, uint64_t page);
    const struct heap_layout *layout;

    struct map directories;
    VECTOR(uint8_t *) slabs;
    size_t slab_used;
    unsigned stride;
    struct image_range large_block; /* the last one that glibc's malloc had mapped on its own */

    uint64_t cached_pages[IMAGE_CACHE_PAGES]; /* 1 + the number of the page in each place */
    uint64_t cache[IMAGE_CACHE_PAGES][PAGE_WORDS];
};

struct image *image_create(void);

/* Accepts a NULL one. */
void image_destroy(struct image **image);

/* Adds the page at `address`, unless the image has it. The `mappings` must be set first. */
void image_add_page(struct image *image, uint64_t address, const uint64_t words[PAGE_WORDS]);

/* Adds the pages of a range that can be read. Returns the bytes that cannot. */
uint64_t image_add_range(struct image *image, struct memory memory, struct image_range range);

bool image_has(const struct image *image, uint64_t address);

/* The first two words of a page, at far less cost than image_word. */
void image_peek(const struct image *image, uint64_t address, uint64_t words[2]);

/* For the readers in cpython/. It also reads the constants of the files in `code`. */
static inline struct memory image_memory(struct image *image)
{
    return (struct memory){.reader = &image->reader};
}

void image_fill_cache(struct image *image, uint64_t page);

/* The word that holds the byte at `address`. */
static inline uint64_t image_word(struct image *image, uint64_t address)
{
    uint64_t page = address / PAGE_BYTES;
    if (__builtin_expect(image->cached_pages[page % IMAGE_CACHE_PAGES] != page + 1, 0))
        image_fill_cache(image, page);
    return image->cache[page % IMAGE_CACHE_PAGES][address % PAGE_BYTES / sizeof(uint64_t)];
}

static inline uint32_t image_u32(struct image *image, uint64_t address)
{
    return (uint32_t)(image_word(image, address) >> address % sizeof(uint64_t) * 8);
}

static inline uint8_t image_u8(struct image *image, uint64_t address)
{
    return (uint8_t)image_u32(image, address);
}

static inline bool could_be_pointer(uint64_t word)
{
    return word % sizeof(uint64_t) == 0 && word >= PAGE_BYTES && !(word >> ADDRESS_BITS);
}

/*
 * The size of the block that glibc's malloc may have mapped at a page that starts with `words`; or
 * 0. Any data can look so, and the caller must also rule out the allocators' arenas.
 */
uint64_t image_mapped_block_size(const struct image *image, uint64_t page, const uint64_t words[2]);

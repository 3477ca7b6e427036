/*
 * glibc's malloc, which has the larger objects. A heap is a row of chunks. The second word of each
 * has its size, and a flag that says whether the chunk before it is in use. Chunks that wait in a
 * thread's cache count as used.
 */
#include "heap/allocators/allocator.h"

enum {
    CHUNK_HEADER = 16,
    CHUNK_MINIMUM = 32,
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    FLAG_MASK = 7,

    THREAD_HEAP_SIZE = 64 << 20, /* and its alignment */
    HEAP_SIZE = 16,              /* in the struct heap_info at its start */
    ARENA_STATE_SIZE = 2200,     /* struct malloc_state, from glibc 2.27 */
    CONVINCING_CHUNKS = 2,
};

/* 0 unless there could be a chunk of a heap. */
static uint64_t chunk_size(struct image *image, uint64_t chunk)
{
    uint64_t word = image_word(image, chunk + sizeof word), size = word & ~(uint64_t)FLAG_MASK;
    bool is_sane = size >= CHUNK_MINIMUM && size % CHUNK_HEADER == 0 && !(size >> 40);
    return is_sane && !(word & IS_MAPPED) ? size : 0;
}

static bool follows_used(struct image *image, uint64_t chunk)
{
    return image_word(image, chunk + sizeof(uint64_t)) & PREVIOUS_IN_USE;
}

static bool starts_heap(struct image *image, uint64_t chunk)
{
    for (int i = 0; i < CONVINCING_CHUNKS; i++) {
        uint64_t size = chunk_size(image, chunk);
        if (!size)
            return false;
        chunk += size;
    }
    return true;
}

/* Returns where the last chunk starts, which is the heap's unused top. */
static uint64_t visit_heap(struct image *image, uint64_t chunk, struct block_visitor visitor,
                           struct allocator_usage *usage)
{
    usage->arenas++;
    for (uint64_t size = chunk_size(image, chunk), next; (next = chunk_size(image, chunk + size));
         chunk += size, size = next) {
        bool is_used = follows_used(image, chunk + size);
        *(is_used ? &usage->used_bytes : &usage->free_bytes) += size;
        if (is_used)
            visitor.visit(visitor.context, chunk + CHUNK_HEADER, size - sizeof(uint64_t));
    }
    return chunk;
}

/* Another thread's heap starts with a struct heap_info, and the first of an arena with its state.
 */
static uint64_t first_chunk_of_thread(struct image *image, uint64_t heap)
{
    uint64_t arena = image_word(image, heap), size = image_word(image, heap + HEAP_SIZE);
    if (!could_be_pointer(arena) || arena % THREAD_HEAP_SIZE > PAGE_BYTES || !size ||
        size > THREAD_HEAP_SIZE || size % PAGE_BYTES)
        return 0;
    uint64_t info_size = arena % THREAD_HEAP_SIZE, start = heap + info_size;
    return start == arena ? (start + ARENA_STATE_SIZE + CHUNK_HEADER - 1) & -(uint64_t)CHUNK_HEADER
                          : start;
}

static bool could_start_main_heap(const uint64_t words[2])
{
    return !words[0] && words[1] % CHUNK_HEADER == PREVIOUS_IN_USE && words[1] > CHUNK_MINIMUM;
}

static void list_blocks(struct image *image, const struct heap_layout *layout,
                        struct claims *claims, struct block_visitor visitor,
                        struct allocator_usage *usage)
{
    (void)layout;
    ranges_join(&claims->arenas);
    struct image_range done = {0};
    image_for_each_aligned(page, image, PAGE_BYTES)
    {
        if (page >= done.start && page <= done.end)
            continue;
        uint64_t words[2];
        image_peek(image, page, words);
        uint64_t mapped = image_mapped_block_size(image, page, words);
        uint64_t first = could_start_main_heap(words)   ? page
                         : page % THREAD_HEAP_SIZE == 0 ? first_chunk_of_thread(image, page)
                                                        : 0;
        if (mapped && !ranges_overlap(&claims->arenas, (struct image_range){page, page + mapped})) {
            done = (struct image_range){page, page + mapped - 1};
            map_put(&claims->mapped_blocks, page, mapped);
            usage->used_bytes += mapped;
            visitor.visit(visitor.context, page + CHUNK_HEADER, mapped - CHUNK_HEADER);
        } else if (first && starts_heap(image, first)) {
            done = (struct image_range){page, visit_heap(image, first, visitor, usage)};
        }
    }
}

static uint64_t block_size(struct image *image, const struct heap_layout *layout,
                           const struct claims *claims, uint64_t address)
{
    (void)layout;
    uint64_t chunk = address - CHUNK_HEADER;
    if (chunk % CHUNK_HEADER)
        return 0;
    uint64_t mapped = chunk % PAGE_BYTES ? 0 : map_get(&claims->mapped_blocks, chunk);
    if (mapped)
        return mapped - CHUNK_HEADER;
    uint64_t size = chunk_size(image, chunk);
    bool is_used = size && chunk_size(image, chunk + size) && follows_used(image, chunk + size);
    return is_used ? size - sizeof(uint64_t) : 0;
}

static bool is_in_arena(struct image *image, const struct heap_layout *layout, uint64_t page)
{
    (void)layout;
    uint64_t heap = page - page % THREAD_HEAP_SIZE, words[2];
    if (image_has(image, heap) && first_chunk_of_thread(image, heap))
        return page - heap < image_word(image, heap + HEAP_SIZE);
    image_peek(image, ranges_find(&image->mappings, page).start, words);
    return could_start_main_heap(words);
}

const struct allocator glibc_allocator = {list_blocks, block_size, is_in_arena};

/*
 * glibc's malloc, which has the larger objects. A heap is a row of chunks. The second word of each
 * has its size, and a flag that says whether the chunk before it is in use. Chunks that wait in a
 * thread's cache count as used.
 *
 * Data can look like any header. So the main heap's place is taken from malloc's own state, and no
 * header is looked for inside a heap, a block or an arena that is already known.
 */
#include "heap/allocators/allocator.h"

enum {
    CHUNK_HEADER = 16,
    CHUNK_MINIMUM = 32,
    FENCE_SIZE = 16, /* at most, of the chunks that close a heap which has no top */
    PREVIOUS_IN_USE = 1,
    IS_MAPPED = 2,
    FLAG_MASK = 7,

    THREAD_HEAP_SIZE = 64 << 20, /* and its alignment */
    HEAP_SIZE = 16,              /* in the struct heap_info at its start */
    ARENA_STATE_SIZE = 2200,     /* struct malloc_state, from glibc 2.27 */
    CONVINCING_CHUNKS = 16,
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

static bool is_fence(struct image *image, uint64_t chunk)
{
    uint64_t word = image_word(image, chunk + sizeof word);
    return word == PREVIOUS_IN_USE || (word & ~(uint64_t)FLAG_MASK) == FENCE_SIZE;
}

/* 0 unless there is a chunk with another one after it, which then tells whether it is in use. */
static uint64_t inner_chunk_size(struct image *image, uint64_t chunk, uint64_t end)
{
    uint64_t size = chunk_size(image, chunk);
    bool is_inner = size && chunk + size < end &&
                    (chunk_size(image, chunk + size) || is_fence(image, chunk + size));
    return is_inner ? size : 0;
}

struct main_arena {
    uint64_t top;            /* the unused chunk at its end; 0 if its state was not found */
    struct image_range heap; /* empty unless it is known, and in one piece */
};

static bool could_start_main_heap(const uint64_t words[2])
{
    return !words[0] && words[1] % CHUNK_HEADER == PREVIOUS_IN_USE && words[1] > CHUNK_MINIMUM;
}

/* The last bin of a struct malloc_state is never used, so both its links point to its own head. */
static bool read_main_arena(struct image *image, uint64_t last_bin, struct main_arena *arena)
{
    enum {
        TOP_BEFORE = 2032,
        NEXT_FREE_AFTER = 40, /* 0; after another empty bin, there is a link in that place */
        SYSTEM_BYTES_AFTER = 56,
    };
    if (image_word(image, last_bin) != last_bin - CHUNK_HEADER ||
        image_word(image, last_bin + sizeof last_bin) != last_bin - CHUNK_HEADER ||
        image_word(image, last_bin + NEXT_FREE_AFTER))
        return false;
    uint64_t top = image_word(image, last_bin - TOP_BEFORE), size = chunk_size(image, top);
    uint64_t bytes = image_word(image, last_bin + SYSTEM_BYTES_AFTER), end = top + size;
    struct image_range mapping = ranges_find(&image->mappings, top);
    if (!size || size > bytes || bytes >> ADDRESS_BITS || end % PAGE_BYTES || end > mapping.end)
        return false;
    *arena = (struct main_arena){.top = top};
    uint64_t words[2];
    image_peek(image, end - bytes, words);
    if (bytes <= end - mapping.start && bytes % PAGE_BYTES == 0 && could_start_main_heap(words))
        arena->heap = (struct image_range){end - bytes, end};
    return true;
}

static struct main_arena find_main_arena(struct image *image, const image_ranges *variables)
{
    struct main_arena arena = {0};
    vector_for_each(range, variables) {
        for (uint64_t page = range->start - range->start % PAGE_BYTES; page < range->end;
             page += PAGE_BYTES) {
            if (!image_has(image, page))
                continue;
            for (uint64_t at = page; at < page + PAGE_BYTES; at += sizeof at) {
                if (read_main_arena(image, at, &arena))
                    return arena;
            }
        }
    }
    return arena;
}

/* For a piece of the main heap that malloc's state does not lead to, as when brk has failed. */
static bool is_convincing(struct image *image, uint64_t chunk, uint64_t end, uint64_t top)
{
    for (int count = 0; count < CONVINCING_CHUNKS; count++) {
        if (chunk == top || (is_fence(image, chunk) && is_fence(image, chunk + FENCE_SIZE)))
            return true;
        uint64_t size = inner_chunk_size(image, chunk, end);
        chunk += size;
        /* A free chunk repeats its size at its end. */
        if (!size || (!follows_used(image, chunk) && image_word(image, chunk) != size))
            return false;
    }
    return true;
}

/* Returns where the chunks that could be read end. */
static uint64_t visit_heap(struct image *image, struct image_range heap, uint64_t top,
                           struct block_visitor visitor, struct allocator_usage *usage)
{
    uint64_t chunk = heap.start;
    for (uint64_t size; chunk != top && (size = inner_chunk_size(image, chunk, heap.end));
         chunk += size) {
        bool is_used = follows_used(image, chunk + size);
        *(is_used ? &usage->used_bytes : &usage->free_bytes) += size;
        if (is_used)
            visitor.visit(visitor.context, chunk + CHUNK_HEADER, size - sizeof(uint64_t));
    }
    uint64_t size = chunk_size(image, chunk);
    if (chunk != top && chunk + size != heap.end)
        return chunk;
    usage->free_bytes += size;
    return chunk + size;
}

/* Another thread's heap starts with a struct heap_info, and the first of an arena with its state.
 */
static struct image_range chunks_of_thread(struct image *image, uint64_t heap)
{
    if (heap % THREAD_HEAP_SIZE || !image_has(image, heap))
        return (struct image_range){0};
    uint64_t arena = image_word(image, heap), size = image_word(image, heap + HEAP_SIZE);
    uint64_t info_size = arena % THREAD_HEAP_SIZE, start = heap + info_size;
    if (!could_be_pointer(arena) || !info_size || info_size >= PAGE_BYTES || !size ||
        size > THREAD_HEAP_SIZE || size % PAGE_BYTES ||
        heap + size > ranges_find(&image->mappings, heap).end)
        return (struct image_range){0};
    if (start == arena)
        start = (start + ARENA_STATE_SIZE + CHUNK_HEADER - 1) & -(uint64_t)CHUNK_HEADER;
    return (struct image_range){start, heap + size};
}

struct lister {
    struct image *image;
    struct claims *claims;
    struct block_visitor visitor;
    struct allocator_usage *usage;
    struct main_arena main;
    bool has_main_heap;
};

static bool is_claimed(const struct claims *claims, uint64_t start, uint64_t size)
{
    return ranges_overlap(&claims->arenas, (struct image_range){start, start + size});
}

/* Each of the next three lists what starts at a page, and returns where that ends; or 0. */

static uint64_t list_main_heap(struct lister *lister, uint64_t page, const uint64_t words[2])
{
    const struct main_arena *arena = &lister->main;
    if (!could_start_main_heap(words) ||
        (arena->heap.end && (page < arena->heap.start || page >= arena->heap.end)))
        return 0;
    uint64_t end = arena->heap.end ?: ranges_find(&lister->image->mappings, page).end;
    if (page != arena->heap.start && (is_claimed(lister->claims, page, PAGE_BYTES) ||
                                      !is_convincing(lister->image, page, end, arena->top)))
        return 0;
    lister->usage->arenas += !lister->has_main_heap;
    lister->has_main_heap = true;
    return visit_heap(lister->image, (struct image_range){page, end}, arena->top, lister->visitor,
                      lister->usage);
}

static uint64_t list_thread_heap(struct lister *lister, uint64_t page, const uint64_t words[2])
{
    struct image_range chunks = chunks_of_thread(lister->image, page);
    if (!chunks.end || !chunk_size(lister->image, chunks.start) ||
        is_claimed(lister->claims, page, PAGE_BYTES))
        return 0;
    lister->usage->arenas += words[0] - page < PAGE_BYTES; /* it has its arena's state */
    visit_heap(lister->image, chunks, 0, lister->visitor, lister->usage);
    return chunks.end;
}

static uint64_t list_mapped_block(struct lister *lister, uint64_t page, const uint64_t words[2])
{
    uint64_t size = image_mapped_block_size(lister->image, page, words);
    if (!size || is_claimed(lister->claims, page, size) ||
        (page < lister->main.heap.end && page + size > lister->main.heap.start))
        return 0;
    map_put(&lister->claims->mapped_blocks, page, size);
    lister->usage->used_bytes += size;
    lister->visitor.visit(lister->visitor.context, page + CHUNK_HEADER, size - CHUNK_HEADER);
    return page + size;
}

static void list_blocks(struct image *image, const struct heap_layout *layout,
                        struct claims *claims, struct block_visitor visitor,
                        struct allocator_usage *usage)
{
    (void)layout;
    ranges_join(&claims->arenas);
    struct lister lister = {image, claims, visitor, usage,
                            .main = find_main_arena(image, &claims->variables)};
    struct image_range done = {0};
    image_for_each_aligned(page, image, PAGE_BYTES)
    {
        if (page >= done.start && page < done.end)
            continue;
        uint64_t words[2];
        image_peek(image, page, words);
        uint64_t end = list_main_heap(&lister, page, words);
        if (!end)
            end = list_thread_heap(&lister, page, words);
        if (!end)
            end = list_mapped_block(&lister, page, words);
        if (end)
            done = (struct image_range){page, end};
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
    uint64_t size = inner_chunk_size(image, chunk, ranges_find(&image->mappings, chunk).end);
    bool is_used = size && follows_used(image, chunk + size) && !is_claimed(claims, chunk, size);
    return is_used ? size - sizeof(uint64_t) : 0;
}

static bool is_in_arena(struct image *image, const struct heap_layout *layout, uint64_t page)
{
    (void)layout;
    if (page < chunks_of_thread(image, page - page % THREAD_HEAP_SIZE).end)
        return true;
    uint64_t words[2];
    image_peek(image, ranges_find(&image->mappings, page).start, words);
    return could_start_main_heap(words);
}

const struct allocator glibc_allocator = {list_blocks, block_size, is_in_arena};

/*
 * The mimalloc inside CPython, which free-threaded builds use: aligned segments, cut into slices. A
 * run of slices is a page, with blocks of one size. Looking for segments, rather than following the
 * threads' heaps, also finds those that ended threads have abandoned.
 */
#include "heap/allocators/allocator.h"

enum {
    SEGMENT_SIZE = 32 << 20,
    SLICE_BYTES = 64 << 10,
    SEGMENT_SLICES = SEGMENT_SIZE / SLICE_BYTES,
    SLICE_COUNT = 0,  /* in a slice's record: how many slices its page has */
    SLICE_OFFSET = 4, /* and how many bytes back the page's own record is */
    FLAG_MASK = 3,    /* of the list that other threads free to */
};

struct page {
    uint64_t record, start, block_size, capacity;
};

/* The number of slices that have a record, or 0 if it is no segment. */
static uint64_t count_entries(struct image *image, const struct heap_layout *layout,
                              uint64_t segment)
{
    uint64_t slices = image_word(image, segment + layout->segment_slice_count);
    uint64_t header = image_word(image, segment + layout->segment_info_slices);
    uint64_t entries = image_word(image, segment + layout->segment_entries);
    bool is_segment = layout->slice_size && header > 0 && header < entries &&
                      entries <= MIN(slices, SEGMENT_SLICES) &&
                      image_u32(image, segment + layout->segment_slices + SLICE_COUNT) == header;
    return is_segment ? entries : 0;
}

static uint64_t record_of(const struct heap_layout *layout, uint64_t segment, uint64_t slice)
{
    return segment + layout->segment_slices + slice * layout->slice_size;
}

static bool read_page(struct image *image, const struct heap_layout *layout, uint64_t segment,
                      uint64_t slice, struct page *page)
{
    uint64_t record = record_of(layout, segment, slice);
    uint64_t bytes = (uint64_t)image_u32(image, record + SLICE_COUNT) * SLICE_BYTES;
    uint64_t size = image_u32(image, record + layout->page_block_size);
    /* As in _mi_segment_page_start_from_slice. */
    uint64_t skipped = size <= 64 ? 3 * size : size <= 512 ? size : 0;
    *page = (struct page){record, segment + slice * SLICE_BYTES + skipped, size,
                          (uint16_t)image_u32(image, record + layout->page_capacity)};
    return size >= sizeof(uint64_t) && skipped + page->capacity * size <= bytes;
}

static void visit_page(struct image *image, const struct heap_layout *layout,
                       const struct page *page, struct block_visitor visitor,
                       struct allocator_usage *usage)
{
    bool is_free[UINT16_MAX];
    memset(is_free, 0, page->capacity);
    const uint32_t lists[] = {layout->page_free, layout->page_local_free, layout->page_thread_free};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        uint64_t block = image_word(image, page->record + lists[i]) & ~(uint64_t)FLAG_MASK;
        for (uint64_t index;
             (index = (block - page->start) / page->block_size) < page->capacity && !is_free[index];
             block = image_word(image, block))
            is_free[index] = true;
    }
    for (uint64_t i = 0; i < page->capacity; i++) {
        *(is_free[i] ? &usage->free_bytes : &usage->used_bytes) += page->block_size;
        if (!is_free[i])
            visitor.visit(visitor.context, page->start + i * page->block_size, page->block_size);
    }
}

/* Slices that belong to no page stay resident until mimalloc next purges. */
static uint64_t resident_bytes(const struct image *image, uint64_t start, uint64_t size)
{
    uint64_t bytes = 0;
    for (uint64_t offset = 0; offset < size; offset += PAGE_BYTES)
        bytes += image_has(image, start + offset) ? PAGE_BYTES : 0;
    return bytes;
}

static void list_blocks(struct image *image, const struct heap_layout *layout,
                        struct claims *claims, struct block_visitor visitor,
                        struct allocator_usage *usage)
{
    image_for_each_aligned(segment, image, SEGMENT_SIZE)
    {
        uint64_t entries = count_entries(image, layout, segment);
        if (!entries)
            continue;
        usage->arenas++;
        /* The segment of a huge block has more slices than records. */
        uint64_t slices = MIN(image_word(image, segment + layout->segment_slice_count),
                              (ranges_find(&image->mappings, segment).end - segment) / SLICE_BYTES);
        ranges_add(&claims->arenas,
                   (struct image_range){segment, segment + MAX(slices, entries) * SLICE_BYTES});
        uint64_t slice = image_word(image, segment + layout->segment_info_slices);
        for (uint64_t count = 1; slice < entries && count; slice += count) {
            count = image_u32(image, record_of(layout, segment, slice) + SLICE_COUNT);
            struct page page;
            if (read_page(image, layout, segment, slice, &page)) {
                visit_page(image, layout, &page, visitor, usage);
            } else {
                usage->free_bytes += resident_bytes(image, segment + slice * SLICE_BYTES,
                                                    MIN(count, entries - slice) * SLICE_BYTES);
            }
        }
    }
}

static uint64_t block_size(struct image *image, const struct heap_layout *layout,
                           const struct claims *claims, uint64_t address)
{
    (void)claims;
    uint64_t segment = address - address % SEGMENT_SIZE, slice = (address - segment) / SLICE_BYTES;
    if (!layout->slice_size || slice >= count_entries(image, layout, segment))
        return 0;
    slice -=
        image_u32(image, record_of(layout, segment, slice) + SLICE_OFFSET) / layout->slice_size;
    struct page page;
    bool is_block = read_page(image, layout, segment, slice, &page) &&
                    address - page.start < page.capacity * page.block_size &&
                    (address - page.start) % page.block_size == 0;
    return is_block ? page.block_size : 0;
}

static bool is_in_arena(struct image *image, const struct heap_layout *layout, uint64_t page)
{
    uint64_t segment = page - page % SEGMENT_SIZE;
    return image_has(image, segment) &&
           (page - segment) / SLICE_BYTES < count_entries(image, layout, segment);
}

const struct allocator mimalloc_allocator = {list_blocks, block_size, is_in_arena};

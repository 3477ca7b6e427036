#include "heap/copy/image.h"

#include "base/cleanup.h"

enum {
    DIRECTORY_PAGES = 512,
    SLAB_BYTES = 4 << 20,
    BATCH_BYTES = 256 << 10, /* stays in the CPU's cache until it is packed */
};

struct directory {
    const uint8_t *pages[DIRECTORY_PAGES];
};

static const uint8_t *find_page(const struct image *image, uint64_t page)
{
    const struct directory *directory =
        map_get_pointer(&image->directories, page / DIRECTORY_PAGES);
    return directory ? directory->pages[page % DIRECTORY_PAGES] : NULL;
}

bool image_has(const struct image *image, uint64_t address)
{
    return find_page(image, address / PAGE_BYTES);
}

static void unpack(const struct image *image, uint64_t page, size_t count, uint64_t *words)
{
    const uint8_t *packed = find_page(image, page);
    if (packed)
        page_unpack(packed, count, words);
    else
        memset(words, 0, count * sizeof *words);
}

void image_peek(const struct image *image, uint64_t address, uint64_t words[2])
{
    unpack(image, address / PAGE_BYTES, 2, words);
}

void image_fill_cache(struct image *image, uint64_t page)
{
    unpack(image, page, PAGE_WORDS, image->cache[page % IMAGE_CACHE_PAGES]);
    image->cached_pages[page % IMAGE_CACHE_PAGES] = page + 1;
}

/* The files stay open, so this works even if the process has ended. */
static bool read_constant(const struct image *image, uint64_t address, void *data, size_t size)
{
    if (!image->code)
        return false;
    vector_for_each(mapping, &image->code->mappings) {
        const struct elf_file *file = &mapping->module->file;
        if (file->elf && elf_file_read(file, address - mapping->bias, data, size))
            return true;
    }
    return false;
}

static size_t read_image(struct memory_reader *reader, uint64_t address, void *data, size_t size)
{
    struct image *image = (struct image *)reader;
    size_t done = 0;
    for (size_t count; done < size; done += count, address += count) {
        uint8_t *out = (uint8_t *)data + done;
        count = MIN(size - done, PAGE_BYTES - address % PAGE_BYTES);
        if (image_has(image, address)) {
            image_word(image, address);
            const void *page = image->cache[address / PAGE_BYTES % IMAGE_CACHE_PAGES];
            memcpy(out, (const uint8_t *)page + address % PAGE_BYTES, count);
        } else if (!read_constant(image, address, out, count)) {
            break;
        }
    }
    return done;
}

struct image *image_create(void)
{
    struct image *image = xcalloc(1, sizeof *image);
    image->reader.read = read_image;
    return image;
}

void image_destroy(struct image **image)
{
    if (!*image)
        return;
    vector_for_each(slab, &(*image)->slabs)
        free(*slab);
    vector_deinit(&(*image)->slabs);
    vector_deinit(&(*image)->ranges);
    vector_deinit(&(*image)->mappings);
    map_deinit_and_free(&(*image)->directories);
    free(*image);
    *image = NULL;
}

uint64_t image_mapped_block_size(const struct image *image, uint64_t page, const uint64_t words[2])
{
    enum {
        IS_MMAPPED = 2
    };
    if (words[0] || words[1] % PAGE_BYTES != IS_MMAPPED)
        return 0;
    uint64_t size = words[1] - IS_MMAPPED;
    return size <= ranges_find(&image->mappings, page).end - page ? size : 0;
}

static bool is_in_arena(struct image *image, uint64_t page)
{
    return image->is_in_arena && image->is_in_arena(image, image->layout, page);
}

/* The numbers of a large array and the characters of a long string are of no use, and pack ill. */
static bool is_bulk_data(struct image *image, uint64_t address, const uint64_t *words)
{
    if (address <= image->large_block.start || address >= image->large_block.end) {
        uint64_t size = image_mapped_block_size(image, address, words);
        if (size && !is_in_arena(image, address))
            image->large_block = (struct image_range){address, address + size};
        return false;
    }
    bool has_high_bits = false;
    for (size_t i = 0; i < PAGE_WORDS; i++) {
        if (could_be_pointer(words[i]))
            return false;
        has_high_bits |= words[i] >> ADDRESS_BITS != 0;
    }
    if (has_high_bits && is_in_arena(image, address)) /* so the block's header was only data */
        image->large_block.end = address;
    return has_high_bits && address < image->large_block.end;
}

void image_add_page(struct image *image, uint64_t address, const uint64_t words[PAGE_WORDS])
{
    uint64_t page = address / PAGE_BYTES;
    struct directory *directory = map_get_pointer(&image->directories, page / DIRECTORY_PAGES);
    if (!directory) {
        directory = xcalloc(1, sizeof *directory);
        map_put_pointer(&image->directories, page / DIRECTORY_PAGES, directory);
        image->packed_bytes += sizeof *directory;
    }
    if (directory->pages[page % DIRECTORY_PAGES])
        return;
    image->added_bytes += PAGE_BYTES;
    if (!image->mappings.size || address >= vector_last(&image->mappings)->end)
        ranges_add(&image->mappings, (struct image_range){address, address + PAGE_BYTES});
    if (!image->slabs.size || image->slab_used > SLAB_BYTES - PACKED_PAGE_LIMIT) {
        vector_push(&image->slabs, xmalloc(SLAB_BYTES));
        image->slab_used = 0;
    }
    uint8_t *packed = *vector_last(&image->slabs) + image->slab_used;
    size_t size = page_pack(words, &image->stride, packed);
    /* An object's head may pass for that of a large block, so only a page that packs ill is lost.
     */
    if (is_bulk_data(image, address, words) && size > PAGE_BYTES / 2)
        return;
    directory->pages[page % DIRECTORY_PAGES] = packed;
    image->cached_pages[page % IMAGE_CACHE_PAGES] = 0; /* it may have been read as zeros */
    image->slab_used += size;
    image->packed_bytes += size;
    if (!image->ranges.size || vector_last(&image->ranges)->end != address)
        vector_push(&image->ranges, (struct image_range){address, address});
    vector_last(&image->ranges)->end += PAGE_BYTES;
}

static bool is_zero(const uint64_t *words)
{
    return !words[0] && memcmp(words, words + 1, PAGE_BYTES - sizeof *words) == 0;
}

uint64_t image_add_range(struct image *image, struct memory memory, struct image_range range)
{
    auto_free uint64_t *batch = xmalloc(BATCH_BYTES);
    uint64_t missing = 0;
    for (uint64_t at = range.start, size; at < range.end; at += size) {
        size = MIN(range.end - at, BATCH_BYTES);
        bool is_whole = memory_read(memory, at, batch, size);
        for (uint64_t offset = 0; offset + PAGE_BYTES <= size; offset += PAGE_BYTES) {
            uint64_t *words = batch + offset / sizeof *batch;
            if (!is_whole && !memory_read(memory, at + offset, words, PAGE_BYTES))
                missing += PAGE_BYTES;
            else if (!memory.core || !is_zero(words)) /* a core also has the untouched pages */
                image_add_page(image, at + offset, words);
        }
    }
    return missing;
}

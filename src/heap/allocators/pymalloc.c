/* CPython's own allocator, for blocks of up to 512 bytes: arenas, cut into pools of one size. */
#include "heap/allocators/allocator.h"

enum { /* struct pool_header, which has been the same since Python 2 */
    POOL_USED_COUNT = 0,
    POOL_FREE_LIST = 8,
    POOL_ARENA = 32,
    POOL_SIZE_CLASS = 36,
    POOL_NEXT_OFFSET = 40,
    POOL_LAST_OFFSET = 44,
    POOL_HEADER_SIZE = 48,

    SIZE_ALIGNMENT = 16,
    SIZE_CLASS_COUNT = 32,
    POOL_SIZE_LIMIT = 16 << 10,
};

struct pool {
    uint32_t block_size, used_count;
    uint32_t end; /* the offset of the first block that was never given out */
};

static bool read_pool(struct image *image, uint32_t pool_size, uint64_t address, struct pool *pool)
{
    uint32_t size_class = image_u32(image, address + POOL_SIZE_CLASS);
    *pool = (struct pool){SIZE_ALIGNMENT * (size_class + 1),
                          image_u32(image, address + POOL_USED_COUNT),
                          image_u32(image, address + POOL_NEXT_OFFSET)};
    return size_class < SIZE_CLASS_COUNT &&
           image_u32(image, address + POOL_LAST_OFFSET) == pool_size - pool->block_size &&
           pool->end > POOL_HEADER_SIZE && pool->end <= pool_size &&
           (pool->end - POOL_HEADER_SIZE) % pool->block_size == 0 &&
           pool->used_count <= (pool->end - POOL_HEADER_SIZE) / pool->block_size;
}

static void visit_pool(struct image *image, uint64_t address, const struct pool *pool,
                       struct block_visitor visitor)
{
    bool is_free[POOL_SIZE_LIMIT / SIZE_ALIGNMENT] = {0};
    for (uint64_t block = image_word(image, address + POOL_FREE_LIST);
         block - address < pool->end && !is_free[(block - address) / SIZE_ALIGNMENT];
         block = image_word(image, block))
        is_free[(block - address) / SIZE_ALIGNMENT] = true;
    for (uint32_t offset = POOL_HEADER_SIZE; offset < pool->end; offset += pool->block_size) {
        if (!is_free[offset / SIZE_ALIGNMENT])
            visitor.visit(visitor.context, address + offset, pool->block_size);
    }
}

static void list_blocks(struct image *image, const struct heap_layout *layout,
                        struct claims *claims, struct block_visitor visitor,
                        struct allocator_usage *usage)
{
    uint64_t last_arena = UINT64_MAX;
    image_for_each_aligned(address, image, layout->pool_size)
    {
        struct pool pool;
        if (!read_pool(image, layout->pool_size, address, &pool))
            continue;
        ranges_add(&claims->arenas, (struct image_range){address, address + layout->pool_size});
        uint64_t arena = image_u32(image, address + POOL_ARENA);
        usage->arenas += arena != last_arena;
        last_arena = arena;
        uint32_t used = pool.used_count * pool.block_size;
        usage->used_bytes += used;
        usage->free_bytes += layout->pool_size - POOL_HEADER_SIZE - used -
                             (used ? (layout->pool_size - POOL_HEADER_SIZE) % pool.block_size : 0);
        if (used)
            visit_pool(image, address, &pool, visitor);
    }
}

static uint64_t block_size(struct image *image, const struct heap_layout *layout,
                           const struct claims *claims, uint64_t address)
{
    (void)claims;
    uint32_t offset = address % layout->pool_size;
    struct pool pool;
    bool is_block = read_pool(image, layout->pool_size, address - offset, &pool) &&
                    offset >= POOL_HEADER_SIZE && offset < pool.end &&
                    (offset - POOL_HEADER_SIZE) % pool.block_size == 0;
    return is_block ? pool.block_size : 0;
}

static bool is_in_arena(struct image *image, const struct heap_layout *layout, uint64_t page)
{
    uint64_t start = page - page % layout->pool_size;
    struct pool pool;
    return image_has(image, start) && read_pool(image, layout->pool_size, start, &pool);
}

const struct allocator pymalloc_allocator = {list_blocks, block_size, is_in_arena};

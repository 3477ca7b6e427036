#include "target/memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "abi/machine.h"
#include "target/core.h"

enum {
    BLOCK_SIZE = 1024
};

static struct iovec remote_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)address, size}; /* NOLINT(performance-no-int-to-ptr) */
}

/* The number of bytes read before the first page that cannot be. */
static size_t read_some(struct memory memory, uint64_t address, void *data, size_t size)
{
    if (memory.allowance) {
        *memory.allowance -= MIN(*memory.allowance, 1 + size / BLOCK_SIZE);
        if (!*memory.allowance)
            return 0;
    }
    if (memory.cache && memory_cache_read(memory.cache, address, data, size))
        return size;
    if (memory.reader)
        return memory.reader->read(memory.reader, address, data, size);
    if (memory.core)
        return core_read(memory.core, address, data, size);
    struct iovec local = {data, size}, remote = remote_range(address, size);
    ssize_t count = process_vm_readv(memory.id, &local, 1, &remote, 1, 0);
    return count < 0 ? 0 : (size_t)count;
}

bool memory_read(struct memory memory, uint64_t address, void *data, size_t size)
{
    return size == 0 || read_some(memory, address, data, size) == size;
}

size_t memory_word_size(struct memory memory)
{
    return memory.core ? memory.core->arch->word_size : sizeof(uint64_t);
}

uint64_t memory_integer(struct memory memory, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_make(bytes, size);
    return memory.core ? architecture_take(memory.core->arch, &cursor, size)
                       : cursor_le(&cursor, size);
}

uint64_t memory_read_integer(struct memory memory, uint64_t address, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)];
    return memory_read(memory, address, bytes, size) ? memory_integer(memory, bytes, size) : 0;
}

bool memory_read_words(struct memory memory, uint64_t address, uint64_t *words, size_t count)
{
    size_t size = memory_word_size(memory);
    if (!memory_read(memory, address, words, count * size))
        return false;
    while (memory.core && count-- > 0)
        words[count] = memory_integer(memory, (const uint8_t *)words + count * size, size);
    return true;
}

uint64_t memory_follow(struct memory memory, uint64_t base, int64_t offset)
{
    uint64_t word;
    return base && memory_read_words(memory, base + (uint64_t)offset, &word, 1) ? word : 0;
}

bool memory_read_sparse(struct memory memory, uint64_t address, void *data, size_t size)
{
    bool any = false;
    for (size_t done = 0; done < size;) {
        errno = EFAULT;
        size_t count = read_some(memory, address + done, (uint8_t *)data + done, size - done);
        any |= count > 0;
        done += count;
        size_t to_next_page = TARGET_PAGE_SIZE - (address + done) % TARGET_PAGE_SIZE;
        size_t hole = errno == EFAULT ? MIN(to_next_page, size - done) : size - done;
        memset((uint8_t *)data + done, 0, hole);
        done += hole;
    }
    return any;
}

static size_t add_block(struct memory_cache *cache, uint64_t block)
{
    vector_push(&cache->blocks, block);
    vector_push(&cache->used, false);
    vector_reserve(&cache->data, cache->blocks.size * BLOCK_SIZE);
    map_put(&cache->index, block, cache->blocks.size);
    return cache->blocks.size - 1;
}

void memory_cache_plan(struct memory_cache *cache, struct memory source,
                       const memory_footprint *footprint)
{
    vector_for_each(block, &cache->blocks)
        map_remove(&cache->index, *block);
    cache->source = source;
    cache->stack.size = 0;
    cache->blocks.size = cache->used.size = cache->ranges.size = cache->fetched = 0;

    vector_push(&cache->ranges, remote_range(0, 0));

    uint64_t end = 0;
    vector_for_each(block, footprint) {
        /* The kernel pins a page anew for each range, which costs more than the blocks in between.
         */
        bool joins = end && *block / TARGET_PAGE_SIZE == end / TARGET_PAGE_SIZE;
        if (!joins && cache->ranges.size == IOV_MAX)
            break;
        if (!joins) {
            end = *block;
            vector_push(&cache->ranges, remote_range(end, 0));
        }
        for (; end <= *block; end += BLOCK_SIZE) {
            vector_last(&cache->ranges)->iov_len += BLOCK_SIZE;
            add_block(cache, end);
        }
    }
    cache->planned = cache->blocks.size;
}

bool memory_cache_fetch(struct memory_cache *cache, struct memory_copy stack)
{
    struct iovec local[] = {{stack.data, stack.size},
                            {cache->data.data, cache->planned * BLOCK_SIZE}};
    cache->ranges.data[0] = remote_range(stack.address, stack.size);
    ssize_t count = cache->source.core
                        ? -1
                        : process_vm_readv(cache->source.id, local, 2, cache->ranges.data,
                                           cache->ranges.size, 0);
    bool whole = count >= (ssize_t)stack.size;
    cache->fetched = whole ? ((size_t)count - stack.size) / BLOCK_SIZE : 0;
    cache->stack = whole ? stack : (struct memory_copy){0};
    return whole || memory_read_sparse(cache->source, stack.address, stack.data, stack.size);
}

static const uint8_t *get_block(struct memory_cache *cache, uint64_t block)
{
    uint64_t found = map_get(&cache->index, block);
    size_t place = found ? found - 1 : add_block(cache, block);
    uint8_t *data = cache->data.data + place * BLOCK_SIZE;
    if (place >= cache->fetched && !cache->used.data[place] &&
        !memory_read(cache->source, block, data, BLOCK_SIZE))
        return NULL;
    cache->used.data[place] = true;
    return data;
}

bool memory_cache_read(struct memory_cache *cache, uint64_t address, void *data, size_t size)
{
    const struct memory_copy *stack = &cache->stack;
    if (size <= stack->size && size && address - stack->address <= stack->size - size) {
        memcpy(data, stack->data + (address - stack->address), size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % BLOCK_SIZE,
               count = MIN(size - done, BLOCK_SIZE - offset);
        const uint8_t *block = get_block(cache, address + done - offset);
        if (!block)
            return false;
        memcpy((uint8_t *)data + done, block + offset, count);
        done += count;
    }
    return true;
}

DEFINE_ORDER(compare_addresses, uint64_t, COMPARE(*a, *b))

void memory_cache_footprint(const struct memory_cache *cache, memory_footprint *footprint)
{
    footprint->size = 0;
    for (size_t i = 0; i < cache->blocks.size; i++) {
        if (cache->used.data[i])
            vector_push(footprint, cache->blocks.data[i]);
    }
    if (cache->blocks.size > cache->planned)
        vector_sort(footprint, compare_addresses);
}

void memory_cache_deinit(struct memory_cache *cache)
{
    vector_deinit(&cache->blocks);
    vector_deinit(&cache->data);
    vector_deinit(&cache->used);
    vector_deinit(&cache->ranges);
    map_deinit(&cache->index);
}

#include "target/perf_ring.h"

#include <sys/mman.h>

#include "base/cleanup.h"

bool perf_ring_map(struct perf_ring *ring, int *fd, size_t size)
{
    void *page =
        mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
    if (page == MAP_FAILED)
        return false;
    *ring = (struct perf_ring){.fd = take_fd(fd), .page = page};
    return true;
}

void perf_ring_deinit(struct perf_ring *ring)
{
    munmap(ring->page, ring->page->data_offset + ring->page->data_size);
    close(ring->fd);
    buffer_deinit(&ring->record);
}

const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
    struct perf_event_mmap_page *page = ring->page;
    uint64_t tail = page->data_tail;
    if (tail >= __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE))
        return NULL;
    /* A record may wrap around the end of the ring, but its header never does. */
    const uint8_t *data = (const uint8_t *)page + page->data_offset;
    size_t offset = tail % page->data_size;
    const struct perf_event_header *header = (const void *)(data + offset);
    size_t size = MAX(header->size, sizeof *header), first = MIN(size, page->data_size - offset);
    ring->record.size = 0;
    buffer_put(&ring->record, header, first);
    buffer_put(&ring->record, data, size - first);
    __atomic_store_n(&page->data_tail, tail + size, __ATOMIC_RELEASE);
    return (const void *)ring->record.data;
}

#include "agent/sample/buffer.h"

enum {
    FIRST_MAPPING_SIZE = 256 << 10,
    /* From here on a thread asks pyweft to come early, at each doubling. */
    BACKLOG_SIZE = 1 << 20,
};

void buffer_begin_sample(struct sample_buffer *buffer)
{
    struct thread_entry *entry = buffer->entry;
    size_t offset = buffer->head % SAMPLER_BUFFER_SIZE;
    if (offset && __atomic_load_n(&entry->tail, __ATOMIC_ACQUIRE) == buffer->head) {
        buffer->head += SAMPLER_BUFFER_SIZE - offset;
        __atomic_store_n(&entry->restart, buffer->head, __ATOMIC_RELEASE);
    }
    buffer->start = buffer->end = buffer->head % SAMPLER_BUFFER_SIZE;
    buffer->is_full = false;
}

/*
 * With an old size of 0, mremap maps a shared file again. That needs no descriptor and no path, so
 * it works after the program has closed its files, changed its root or dropped its privileges.
 */
static bool map_first_part(struct sample_buffer *buffer)
{
    size_t index = (size_t)(buffer->entry - buffer->control->threads);
    size_t offset = SAMPLER_CONTROL_SIZE + index * SAMPLER_BUFFER_SIZE;
    long whole =
        kernel_call(mremap, buffer->control, 0, offset + FIRST_MAPPING_SIZE, MREMAP_MAYMOVE);
    if (whole < 0)
        return false;
    kernel_call(madvise, whole, offset + FIRST_MAPPING_SIZE, MADV_DONTFORK);
    kernel_call(munmap, whole, offset);
    buffer->mapping = (uint8_t *)whole + offset;
    buffer->mapped = FIRST_MAPPING_SIZE;
    return true;
}

static bool make_room(struct sample_buffer *buffer, size_t end)
{
    if (end >= SAMPLER_BUFFER_SIZE || (!buffer->mapping && !map_first_part(buffer)))
        return false;
    size_t size = buffer->mapped;
    while (size < end)
        size *= 2;
    if (size == buffer->mapped)
        return true;
    long moved = kernel_call(mremap, buffer->mapping, buffer->mapped, size, MREMAP_MAYMOVE);
    if (moved < 0)
        return false;
    buffer->mapping = (uint8_t *)moved;
    buffer->mapped = size;
    return true;
}

void *buffer_add(struct sample_buffer *buffer, enum buffer_record_kind kind, size_t size)
{
    buffer->is_full = buffer->is_full || !make_room(buffer, buffer->end + buffer_record_span(size));
    if (buffer->is_full)
        return NULL;
    struct buffer_record *record = (struct buffer_record *)(buffer->mapping + buffer->end);
    *record = (struct buffer_record){kind, (uint32_t)size};
    buffer->end += buffer_record_span(size);
    return record + 1;
}

bool buffer_end_sample(struct sample_buffer *buffer)
{
    if (buffer->is_full) {
        __atomic_store_n(&buffer->entry->lost_samples, ++buffer->lost_samples, __ATOMIC_RELAXED);
        return false;
    }
    buffer->head += buffer->end - buffer->start;
    __atomic_store_n(&buffer->entry->head, buffer->head, __ATOMIC_RELEASE);
    bool has_doubled = (buffer->start ^ buffer->end) > buffer->start;
    if (buffer->end >= BACKLOG_SIZE && has_doubled)
        session_wake_reader();
    return true;
}

void buffer_unmap(struct sample_buffer *buffer)
{
    if (buffer->mapping)
        kernel_call(munmap, buffer->mapping, buffer->mapped);
    buffer->mapping = NULL;
}

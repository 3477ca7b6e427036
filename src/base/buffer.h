/* A growable byte buffer, and the writing half of the encodings that cursor.h reads. */
#pragma once

#include <stdint.h>

#include "base/str.h"
#include "base/util.h"

/* A zeroed buffer is empty. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
};

void buffer_deinit(struct buffer *buffer);

/* For `size` more bytes. */
void buffer_make_room(struct buffer *buffer, size_t size);

/* Adds `size` bytes with no defined value, and returns where they start. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->data || size > buffer->capacity - buffer->size)
        buffer_make_room(buffer, size);
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), data, size);
}

static inline void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    *buffer_extend(buffer, 1) = value;
}

void buffer_put_le(struct buffer *buffer, uint64_t value, size_t size);
void buffer_put_varint(struct buffer *buffer, uint64_t value);
void buffer_put_zigzag(struct buffer *buffer, int64_t value);
void buffer_put_sized(struct buffer *buffer, struct str text);
void buffer_printf(struct buffer *buffer, const char *format, ...) printf_like(2);

/* The contents, followed by a NUL that is not counted. Valid until the buffer changes. */
struct str buffer_str(struct buffer *buffer);

#include "base/buffer.h"

#include "base/cleanup.h"
#include "base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
    vector_deinit(buffer);
}

void buffer_make_room(struct buffer *buffer, size_t size)
{
    vector_reserve(buffer, buffer->size + size);
}

void buffer_put_le(struct buffer *buffer, uint64_t value, size_t size)
{
    for (size_t i = 0; i < size; i++, value >>= 8)
        buffer_put_u8(buffer, (uint8_t)value);
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_put_u8(buffer, (uint8_t)(value | 0x80));
    buffer_put_u8(buffer, (uint8_t)value);
}

void buffer_put_zigzag(struct buffer *buffer, int64_t value)
{
    buffer_put_varint(buffer, ((uint64_t)value << 1) ^ (value < 0 ? UINT64_MAX : 0));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    auto_free char *text = format_arguments(format);
    buffer_put(buffer, text, strlen(text));
}

struct str buffer_str(struct buffer *buffer)
{
    buffer_put_u8(buffer, 0);
    buffer->size--;
    return (struct str){(const char *)buffer->data, buffer->size};
}

void buffer_put_sized(struct buffer *buffer, struct str text)
{
    buffer_put_varint(buffer, text.size);
    buffer_put(buffer, text.data, text.size);
}

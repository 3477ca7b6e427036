#include "export/protobuf.h"

#include "base/text/text.h"

void proto_uint(struct buffer *out, unsigned field, uint64_t value)
{
    buffer_put_varint(out, field << 3 | WIRE_VARINT);
    buffer_put_varint(out, value);
}

void proto_bytes(struct buffer *out, unsigned field, struct str value)
{
    buffer_put_varint(out, field << 3 | WIRE_SIZED);
    buffer_put_sized(out, value);
}

void proto_text(struct buffer *out, unsigned field, struct str text)
{
    size_t start = proto_begin(out, field);
    text_put_escaped(out, text, "");
    proto_end(out, start);
}

/* Leaves one byte for the size, which is enough for most. */
size_t proto_begin(struct buffer *out, unsigned field)
{
    buffer_put_varint(out, field << 3 | WIRE_SIZED);
    buffer_put_u8(out, 0);
    return out->size;
}

void proto_end(struct buffer *out, size_t start)
{
    size_t size = out->size - start, more = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7)
        more++;
    if (more) {
        buffer_extend(out, more);
        memmove(out->data + start + more, out->data + start, size);
    }
    for (size_t i = 0; i <= more; i++, size >>= 7)
        out->data[start - 1 + i] = (uint8_t)((size & 0x7f) | (i < more ? 0x80 : 0));
}

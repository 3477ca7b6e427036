#include "capture/chunk.h"

#include <assert.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/files/file.h"

enum {
    CHECKSUM_SIZE = 8,
    COMPRESSION_LEVEL = 3,
};

/* Covers all of the chunk after the checksum itself. */
static uint64_t checksum(const uint8_t *chunk, size_t size)
{
    return XXH3_64bits(chunk + CHECKSUM_SIZE, size - CHECKSUM_SIZE);
}

size_t chunk_begin(struct buffer *out)
{
    buffer_extend(out, CHUNK_HEADER_SIZE);
    return out->size - CHUNK_HEADER_SIZE;
}

void chunk_end(struct buffer *out, size_t start, enum chunk_kind kind, size_t unpacked_size)
{
    /* The header goes in last, in place: the capacity is there, so nothing moves. */
    size_t size = out->size - start;
    out->size = start + CHECKSUM_SIZE;
    buffer_put_le(out, kind, 4);
    buffer_put_le(out, size - CHUNK_HEADER_SIZE, 4);
    buffer_put_le(out, unpacked_size, 4);
    out->size = start;
    buffer_put_le(out, checksum(out->data + start, size), CHECKSUM_SIZE);
    out->size = start + size;
}

void chunk_pack(ZSTD_CCtx *zstd, enum chunk_kind kind, const struct buffer *records,
                struct buffer *out)
{
    size_t start = chunk_begin(out), bound = ZSTD_compressBound(records->size);
    uint8_t *payload = buffer_extend(out, bound);
    size_t stored =
        ZSTD_compressCCtx(zstd, payload, bound, records->data, records->size, COMPRESSION_LEVEL);
    assert(!ZSTD_isError(stored)); /* with room for the bound, only out of memory */
    out->size -= bound - stored;
    chunk_end(out, start, kind, records->size);
}

bool chunk_read(int fd, uint64_t offset, struct chunk_header *header, struct buffer *stored)
{
    stored->size = 0;
    if (!file_read_at(fd, offset, buffer_extend(stored, CHUNK_HEADER_SIZE), CHUNK_HEADER_SIZE))
        return false;
    struct cursor fields = cursor_make(stored->data, stored->size);
    header->checksum = cursor_le(&fields, CHECKSUM_SIZE);
    header->kind = (uint32_t)cursor_le(&fields, 4);
    header->stored_size = (uint32_t)cursor_le(&fields, 4);
    header->size = (uint32_t)cursor_le(&fields, 4);
    if (header->stored_size > CHUNK_SIZE_LIMIT || header->size > CHUNK_SIZE_LIMIT)
        return false;

    uint8_t *payload = buffer_extend(stored, header->stored_size);
    return file_read_at(fd, offset + CHUNK_HEADER_SIZE, payload, header->stored_size) &&
           checksum(stored->data, stored->size) == header->checksum;
}

bool chunk_unpack(const struct chunk_header *header, const struct buffer *stored,
                  struct buffer *records)
{
    records->size = 0;
    return ZSTD_decompress(buffer_extend(records, header->size), header->size,
                           stored->data + CHUNK_HEADER_SIZE, header->stored_size) == header->size;
}

/*
 * The bounds-checked reader under every parser. Reading past the end yields zeros and sets
 * `failed`, which stays set: read a whole record, then check once.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/str.h"

struct cursor {
    const uint8_t *position;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_make(const void *data, size_t size)
{
    return (struct cursor){data, size, false};
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor->left = 0;
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *start = cursor->position;
    if (size)
        cursor->position += size;
    cursor->left -= size;
    return start;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *byte = cursor_take(cursor, 1);
    return byte ? *byte : 0;
}

/* A little-endian integer of up to 8 bytes. */
static inline uint64_t cursor_le(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor->failed = true;
    return 0;
}

/* A varint whose lowest bit is the sign. */
static inline int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);
    return (int64_t)((value >> 1) ^ -(value & 1));
}

/* A string that ends with a NUL, or NULL. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t size = cursor->left ? strnlen((const char *)cursor->position, cursor->left) : 0;
    return (const char *)cursor_take(cursor, size + 1);
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return (struct cursor){start, cursor->failed ? 0 : size, cursor->failed};
}

/* Text that follows a varint with its size. */
static inline struct str cursor_sized(struct cursor *cursor)
{
    struct cursor text = cursor_slice(cursor, cursor_varint(cursor));
    return (struct str){text.left ? (const char *)text.position : "", text.left};
}

/* Records and their fields, for the reader. A field out of range fails its cursor and reads as 0.
 */
#pragma once

#include "capture/read/reader.h"

static inline bool next_record(struct cursor *records, uint64_t *kind, struct cursor *body)
{
    if (!records->left)
        return false;
    *kind = cursor_varint(records);
    *body = cursor_slice(records, cursor_varint(records));
    return !records->failed;
}

/* A field that must be below `limit`. */
static inline uint32_t read_below(struct cursor *body, uint64_t limit)
{
    uint64_t value = cursor_varint(body);
    if (value < limit)
        return (uint32_t)value;
    body->failed = true;
    return 0;
}

static inline uint32_t read_u32(struct cursor *body)
{
    return read_below(body, UINT64_C(1) << 32);
}

/* An id that must not be 0. */
static inline uint32_t read_id(struct cursor *body, uint64_t limit)
{
    uint32_t id = read_below(body, limit);
    body->failed |= !id;
    return id;
}

static inline string_id read_string_id(const struct capture *capture, struct cursor *body)
{
    return read_below(body, capture->strings.size);
}

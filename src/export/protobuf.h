/* Appends the fields of a Protocol Buffers message. */
#pragma once

#include "base/buffer.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
};

/* A negative number is given as its two's complement. */
void proto_uint(struct buffer *out, unsigned field, uint64_t value);
void proto_bytes(struct buffer *out, unsigned field, struct str value);

/* A string, which must be UTF-8 and which readers print: escaped as by text_put_escaped. */
void proto_text(struct buffer *out, unsigned field, struct str text);

/* A message or packed numbers: append them between these two. */
size_t proto_begin(struct buffer *out, unsigned field);
void proto_end(struct buffer *out, size_t start);

/* Names from a target, made safe to show. Nothing here depends on the locale. */
#pragma once

#include "base/buffer.h"

/*
 * Takes one code point off the front of `text`, which must not be empty. Lone surrogates decode
 * like any other. A byte that is not UTF-8 becomes U+DC80 to U+DCFF, as with surrogateescape.
 */
uint32_t text_next(struct str *text);

/* Appends it as UTF-8. Surrogates are encoded like any other, so that a name survives exactly. */
void text_put_code_point(struct buffer *out, uint32_t point);

/*
 * The path that a Python file name stands for, to free. Python keeps a byte that is not UTF-8 as a
 * surrogate, which this turns back.
 */
char *text_to_path(struct str name);

/* False for controls, line separators, direction overrides, surrogates and what XML forbids. */
bool text_is_printable(uint32_t code_point);

/*
 * Appends `text` as valid UTF-8 on one line. What is not printable, and the ASCII characters in
 * `reserved`, become \xNN or \uNNNN.
 */
void text_put_escaped(struct buffer *out, struct str text, const char *reserved);

/* The same with nothing reserved, and with entities for XML text or a quoted attribute. */
void text_put_xml(struct buffer *out, struct str text);

/* Appends `word`, quoted if a shell would otherwise change it. Does not escape. */
void text_put_shell_word(struct buffer *out, struct str word);

/* The terminal columns that printable text takes. */
size_t text_width(struct str text);

/* The same for any text, once it is escaped. */
size_t text_escaped_width(struct str text);

/* The longest start of printable text that fits in `width` columns. */
struct str text_head(struct str text, size_t width);

/* Appends escaped text, with "..." for its middle if it is wider than `width`, at least 3. */
void text_put_clipped(struct buffer *out, struct str raw, size_t width);

/* Without the white space at its ends. */
struct str text_trim(struct str text);

void text_put_base64(struct buffer *out, struct str bytes);

void text_put_spaces(struct buffer *out, size_t count);
void text_put_decimal(struct buffer *out, uint64_t value);

/* As Python's repr: the fewest digits that give `value` back in a type of `size` bytes. */
void text_put_float(struct buffer *out, long double value, size_t size);

static inline void text_put(struct buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

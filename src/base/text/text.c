#include "base/text/text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"

struct code_range {
    uint32_t first, last;
};

static bool in_ranges(uint32_t code_point, const struct code_range *ranges, size_t count)
{
    for (size_t i = 0; i < count && ranges[i].first <= code_point; i++) {
        if (code_point <= ranges[i].last)
            return true;
    }
    return false;
}

/* The size of the sequence at the start of `text`, or 0 if it is malformed. */
static size_t decode(struct str text, uint32_t *code_point)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > text.size)
        return 0;
    *code_point &= 0x7fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code_point = *code_point << 6 | (bytes[i] & 0x3f);
    }
    return *code_point >= smallest[size] && *code_point <= 0x10ffff ? size : 0;
}

uint32_t text_next(struct str *text)
{
    uint32_t code_point;
    size_t size = decode(*text, &code_point);
    if (!size) {
        code_point = 0xdc00 | (uint8_t)text->data[0];
        size = 1;
    }
    text->data += size;
    text->size -= size;
    return code_point;
}

void text_put_code_point(struct buffer *out, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    point = point > 0x10ffff ? 0xfffd : point;
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    buffer_put_u8(out, (uint8_t)(leads[more] | point >> (6 * more)));
    while (more-- > 0)
        buffer_put_u8(out, (uint8_t)(0x80 | ((point >> (6 * more)) & 0x3f)));
}

char *text_to_path(struct str name)
{
    struct buffer path = {0};
    while (name.size) {
        uint32_t point = text_next(&name);
        if (point >= 0xdc80 && point <= 0xdcff)
            buffer_put_u8(&path, (uint8_t)point);
        else
            text_put_code_point(&path, point);
    }
    buffer_str(&path);
    return (char *)path.data;
}

bool text_is_printable(uint32_t code_point)
{
    static const struct code_range unprintable[] = {
        {0x00, 0x1f},     /* C0 controls */
        {0x7f, 0x9f},     /* DEL and C1 controls */
        {0x200e, 0x200f}, /* direction marks */
        {0x2028, 0x202e}, /* line and paragraph separators, direction overrides */
        {0x2066, 0x2069}, /* direction isolates */
        {0xd800, 0xdfff}, /* surrogates */
        {0xfffe, 0xffff}, /* not characters in XML */
    };
    return !in_ranges(code_point, unprintable, ARRAY_SIZE(unprintable));
}

void text_put_escaped(struct buffer *out, struct str text, const char *reserved)
{
    while (text.size) {
        const char *start = text.data;
        uint32_t c = text_next(&text);
        if (text_is_printable(c) && (c >= 0x80 || !strchr(reserved, (int)c)))
            buffer_put(out, start, (size_t)(text.data - start));
        else
            buffer_printf(out, c <= 0xff ? "\\x%02x" : "\\u%04x", c);
    }
}

void text_put_xml(struct buffer *out, struct str text)
{
    while (text.size) {
        const char *start = text.data;
        switch (text_next(&text)) {
        case '<':
            text_put(out, "&lt;");
            break;
        case '>':
            text_put(out, "&gt;");
            break;
        case '&':
            text_put(out, "&amp;");
            break;
        case '"':
            text_put(out, "&quot;");
            break;
        default:
            text_put_escaped(out, (struct str){start, (size_t)(text.data - start)}, "");
        }
    }
}

void text_put_shell_word(struct buffer *out, struct str word)
{
    bool plain = word.size > 0;
    for (size_t i = 0; i < word.size; i++) {
        uint8_t c = (uint8_t)word.data[i];
        plain &= c > ' ' && !strchr("!\"#$&'()*;<>?[\\]^`{|}~", c);
    }
    if (!plain)
        text_put(out, "'");
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '\'')
            text_put(out, "'\\''");
        else
            buffer_put_u8(out, (uint8_t)word.data[i]);
    }
    if (!plain)
        text_put(out, "'");
}

/* The main blocks only: a rare miss shifts one row of a table by a column. */
static size_t code_point_width(uint32_t code_point)
{
    static const struct code_range zero[] = {{0x300, 0x36f}, {0x200b, 0x200d}, {0xfe00, 0xfe0f}};
    static const struct code_range wide[] = {
        {0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},   {0xf900, 0xfaff},
        {0xff01, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
    };
    if (in_ranges(code_point, zero, ARRAY_SIZE(zero)))
        return 0;
    return in_ranges(code_point, wide, ARRAY_SIZE(wide)) ? 2 : 1;
}

size_t text_width(struct str text)
{
    size_t width = 0;
    while (text.size)
        width += code_point_width(text_next(&text));
    return width;
}

struct str text_head(struct str text, size_t width)
{
    struct str head = {text.data, 0};
    for (size_t used = 0; text.size; head.size = (size_t)(text.data - head.data)) {
        used += code_point_width(text_next(&text));
        if (used > width)
            break;
    }
    return head;
}

void text_put_clipped(struct buffer *out, struct str raw, size_t width)
{
    cleanup(buffer_deinit) struct buffer escaped = {0};
    text_put_escaped(&escaped, raw, "");
    struct str text = buffer_str(&escaped);
    size_t left = text_width(text);
    if (left > width) {
        size_t tail = (width - 3) / 3;
        struct str head = text_head(text, width - 3 - tail);
        buffer_put(out, head.data, head.size);
        text_put(out, "...");
        while (left > tail)
            left -= code_point_width(text_next(&text));
    }
    buffer_put(out, text.data, text.size);
}

void text_put_spaces(struct buffer *out, size_t count)
{
    memset(buffer_extend(out, count), ' ', count);
}

void text_put_decimal(struct buffer *out, uint64_t value)
{
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    buffer_put(out, digits + start, sizeof digits - start);
}

static long double parse_as(const char *text, size_t size)
{
    return size == sizeof(float)    ? strtof(text, NULL)
           : size == sizeof(double) ? strtod(text, NULL)
                                    : strtold(text, NULL);
}

void text_put_float(struct buffer *out, long double value, size_t size)
{
    if (!isfinite(value)) {
        text_put(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[64];
    int decimals = 0;
    for (;; decimals++) {
        snprintf(text, sizeof text, "%.*Le", decimals, value);
        if (decimals == DECIMAL_DIG || parse_as(text, size) == value)
            break;
    }
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16) /* Python's limits for the plain form */
        text_put(out, text);
    else
        buffer_printf(out, "%.*Lf", MAX(decimals - exponent, 1), strtold(text, NULL));
}

size_t text_escaped_width(struct str text)
{
    cleanup(buffer_deinit) struct buffer escaped = {0};
    text_put_escaped(&escaped, text, "");
    return text_width(buffer_str(&escaped));
}

struct str text_trim(struct str text)
{
    while (text.size && isspace((unsigned char)text.data[0]))
        text = (struct str){text.data + 1, text.size - 1};
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

void text_put_base64(struct buffer *out, struct str bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        uint32_t bits = 0;
        for (size_t i = at; i < at + 3; i++)
            bits = bits << 8 | (i < bytes.size ? (uint8_t)bytes.data[i] : 0);
        uint8_t *text = buffer_extend(out, 4);
        for (size_t i = 0; i < 4; i++)
            text[i] = (uint8_t)(at + i <= bytes.size ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}

#include "trace/values.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/text/text.h"
#include "trace/native/value_text.h"

enum {
    NESTING_LIMIT = 8
};

struct formatter {
    struct trace_session *session;
    struct traced_thread *thread;
    struct cursor cursor;
    struct buffer *out;
};

struct value {
    enum trace_value_kind kind;
    bool is_cut;
    struct str bytes;
};

static bool next_value(struct formatter *formatter, struct value *value)
{
    value->kind = cursor_u8(&formatter->cursor);
    value->is_cut = cursor_u8(&formatter->cursor);
    value->bytes.size = cursor_le(&formatter->cursor, sizeof(uint16_t));
    value->bytes.data = (const char *)cursor_take(&formatter->cursor, value->bytes.size);
    return !formatter->cursor.failed;
}

static void put_double(struct buffer *out, uint64_t bits)
{
    double number;
    memcpy(&number, &bits, sizeof number);
    text_put_float(out, number, sizeof number);
}

static void put_quoted(struct buffer *out, const struct value *value)
{
    char quote = value->kind == VALUE_C_STRING ? '"' : '\'';
    if (quote == '\'' && memchr(value->bytes.data, '\'', value->bytes.size) &&
        !memchr(value->bytes.data, '"', value->bytes.size))
        quote = '"';
    if (value->kind == VALUE_PYTHON_BYTES)
        buffer_put_u8(out, 'b');
    buffer_put_u8(out, (uint8_t)quote);
    for (struct str rest = value->bytes; rest.size;) {
        const char *start = rest.data;
        uint32_t point = (uint8_t)*start;
        if (value->kind == VALUE_PYTHON_BYTES)
            rest = (struct str){rest.data + 1, rest.size - 1};
        else
            point = text_next(&rest);
        bool is_one_byte = rest.data == start + 1;
        if (point == '\n' || point == '\r' || point == '\t')
            text_put(out, point == '\n' ? "\\n" : point == '\r' ? "\\r" : "\\t");
        else if (point == '\\' || point == (uint32_t)quote)
            buffer_printf(out, "\\%c", (char)point);
        else if (is_one_byte && (point < ' ' || point > '~'))
            buffer_printf(out, "\\x%02x", (uint8_t)*start);
        else
            text_put_escaped(out, (struct str){start, (size_t)(rest.data - start)}, "");
    }
    buffer_put_u8(out, (uint8_t)quote);
}

static void put_value(struct formatter *formatter, const struct value *value, unsigned depth);

static void put_container(struct formatter *formatter, const struct value *value, unsigned depth)
{
    const char *brackets = value->kind == VALUE_TUPLE  ? "()"
                           : value->kind == VALUE_LIST ? "[]"
                                                       : "{}";
    struct buffer *out = formatter->out;
    buffer_put_u8(out, (uint8_t)brackets[0]);
    size_t count = 0;
    for (struct value item; next_value(formatter, &item) && item.kind != VALUE_END; count++) {
        if (count)
            text_put(out, value->kind == VALUE_DICT && count % 2 ? ": " : ", ");
        put_value(formatter, &item, depth + 1);
    }
    if (value->is_cut || formatter->cursor.failed)
        text_put(out, count ? ", ..." : "...");
    else if (value->kind == VALUE_TUPLE && count == 1)
        text_put(out, ",");
    buffer_put_u8(out, (uint8_t)brackets[1]);
}

static void put_value(struct formatter *formatter, const struct value *value, unsigned depth)
{
    struct buffer *out = formatter->out;
    struct cursor bytes = cursor_make(value->bytes.data, value->bytes.size);
    uint64_t word = cursor_le(&bytes, sizeof word);
    switch (value->kind) {
    case VALUE_TEXT:
        text_put_escaped(out, value->bytes, "");
        break;
    case VALUE_SIGNED:
        buffer_printf(out, "%" PRId64, (int64_t)word);
        break;
    case VALUE_UNSIGNED:
        text_put_decimal(out, word);
        break;
    case VALUE_HEX:
        buffer_printf(out, "%#" PRIx64, word);
        break;
    case VALUE_DOUBLE:
        put_double(out, word);
        break;
    case VALUE_C_STRING:
    case VALUE_PYTHON_STRING:
    case VALUE_PYTHON_BYTES:
        put_quoted(out, value);
        break;
    case VALUE_OBJECT:
        text_put(out, "<");
        text_put_escaped(out, value->bytes, "");
        text_put(out, ">");
        break;
    case VALUE_TUPLE:
    case VALUE_LIST:
    case VALUE_DICT:
        if (depth < NESTING_LIMIT)
            put_container(formatter, value, depth);
        return;
    default:
        native_value_put(formatter->session->native, value->kind, value->bytes, out);
    }
    if (value->is_cut)
        text_put(out, "...");
}

void trace_format_values(struct trace_session *session, struct traced_thread *thread,
                         struct str payload)
{
    struct formatter formatter = {session, thread, cursor_make(payload.data, payload.size),
                                  &session->text};
    session->text.size = session->values.size = 0;
    vector_reserve(&session->values, 1);
    for (struct value value; formatter.cursor.left && next_value(&formatter, &value);) {
        size_t start = session->text.size;
        put_value(&formatter, &value, 0);
        vector_push(&session->values, (struct str){NULL, session->text.size - start});
    }
    const char *text = buffer_str(&session->text).data;
    vector_for_each(value, &session->values) {
        value->data = text;
        text += value->size;
    }
}

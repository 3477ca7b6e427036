#include "base/text/json.h"

#include <math.h>

#include "base/text/text.h"

static void put_quoted(struct buffer *out, struct str text)
{
    buffer_put_u8(out, '"');
    while (text.size) {
        size_t plain = 0;
        while (plain < text.size && text.data[plain] >= ' ' && text.data[plain] <= '~' &&
               text.data[plain] != '"' && text.data[plain] != '\\')
            plain++;
        buffer_put(out, text.data, plain);
        text = (struct str){text.data + plain, text.size - plain};
        if (!text.size)
            break;

        const char *start = text.data;
        uint32_t c = text_next(&text);
        if (c == '"' || c == '\\')
            buffer_put_u8(out, '\\');
        if (text_is_printable(c))
            buffer_put(out, start, (size_t)(text.data - start));
        else
            buffer_printf(out, "\\u%04x", c);
    }
    buffer_put_u8(out, '"');
}

static void new_line(struct json *json)
{
    buffer_put_u8(json->out, '\n');
    text_put_spaces(json->out, 2 * (size_t)json->depth);
}

static void begin_value(struct json *json, const char *key)
{
    if (json->depth && json->follows_value)
        buffer_put_u8(json->out, ',');
    if (json->depth && json->depth <= json->line_depth)
        new_line(json);
    else if (json->depth && json->line_depth && json->follows_value)
        buffer_put_u8(json->out, ' ');
    if (key) {
        put_quoted(json->out, str_from(key));
        text_put(json->out, json->line_depth ? ": " : ":");
    }
    json->follows_value = true;
}

static void begin_container(struct json *json, const char *key, uint8_t bracket)
{
    begin_value(json, key);
    buffer_put_u8(json->out, bracket);
    json->depth++;
    json->follows_value = false;
}

static void end_container(struct json *json, uint8_t bracket)
{
    json->depth--;
    if (json->depth < json->line_depth && json->follows_value)
        new_line(json);
    buffer_put_u8(json->out, bracket);
    json->follows_value = true;
    if (!json->depth)
        buffer_put_u8(json->out, '\n');
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_str(struct json *json, const char *key, struct str value)
{
    begin_value(json, key);
    put_quoted(json->out, value);
}

void json_string(struct json *json, const char *key, const char *value)
{
    json_str(json, key, str_from(value));
}

void json_known_str(struct json *json, const char *key, struct str value)
{
    if (value.size)
        json_str(json, key, value);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    text_put_decimal(json->out, value);
}

void json_int(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    if (value < 0)
        buffer_put_u8(json->out, '-');
    text_put_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_raw(json, key, str_from(value ? "true" : "false"));
}

void json_double(struct json *json, const char *key, double value)
{
    begin_value(json, key);
    if (isfinite(value))
        buffer_printf(json->out, "%.10g", value);
    else
        text_put(json->out, "null");
}

void json_raw(struct json *json, const char *key, struct str value)
{
    begin_value(json, key);
    buffer_put(json->out, value.data, value.size);
}

void json_null(struct json *json, const char *key)
{
    json_raw(json, key, str_from("null"));
}

void json_known_string(struct json *json, const char *key, const char *value)
{
    if (value)
        json_string(json, key, value);
}

void json_known_uint(struct json *json, const char *key, uint64_t value)
{
    if (value)
        json_uint(json, key, value);
}

void json_flag(struct json *json, const char *key, bool value)
{
    if (value)
        json_bool(json, key, true);
}

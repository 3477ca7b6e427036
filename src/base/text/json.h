/*
 * Writes JSON into a buffer, which may be drained between calls. The output is valid UTF-8 with no
 * control characters whatever the strings hold; see text_next for bytes that are not UTF-8.
 *
 * `key` names a member of an object. It is NULL for an element of an array and for the top value.
 */
#pragma once

#include "base/buffer.h"

/* Start with {.out = ...}. */
struct json {
    struct buffer *out;
    unsigned line_depth; /* values nested this deep or less each get a line; 0 is compact */
    unsigned depth;
    bool follows_value;
};

/* Closing the top value ends the line, and another top value may follow. */
void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_str(struct json *json, const char *key, struct str value);
void json_string(struct json *json, const char *key, const char *value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_null(struct json *json, const char *key);

/* null if it is not finite. */
void json_double(struct json *json, const char *key, double value);

/* These leave the member out for, in turn, an empty string, NULL, 0 and false. */
void json_known_str(struct json *json, const char *key, struct str value);
void json_known_string(struct json *json, const char *key, const char *value);
void json_known_uint(struct json *json, const char *key, uint64_t value);
void json_flag(struct json *json, const char *key, bool value);

/* A value that is JSON already. */
void json_raw(struct json *json, const char *key, struct str value);

/* A borrowed run of bytes. Python names may hold NUL, so they carry their size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/util.h"

struct str {
    const char *data;
    size_t size;
};

static inline struct str str_from(const char *text)
{
    return (struct str){text, strlen(text)};
}

/* The bytes of a struct or an array, as the key of an intern table. */
#define str_of(object) ((struct str){(const char *)&(object), sizeof(object)})

static inline bool str_equal(struct str a, struct str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline int str_compare(struct str a, struct str b)
{
    return memcmp(a.data, b.data, MIN(a.size, b.size)) ?: COMPARE(a.size, b.size);
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && strcmp(text + size - tail, suffix) == 0;
}

/* Takes the text up to `separator` off the front of `*rest`. */
static inline struct str str_next_piece(struct str *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    struct str piece = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t taken = piece.size + (end != NULL);
    *rest = (struct str){rest->data + taken, rest->size - taken};
    return piece;
}

/* All of `text` if it has no `separator`. */
static inline struct str str_after_last(struct str text, char separator)
{
    const char *last = text.size ? memrchr(text.data, separator, text.size) : NULL;
    return last ? (struct str){last + 1, text.size - (size_t)(last + 1 - text.data)} : text;
}

/* The part after the last slash. */
static inline const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

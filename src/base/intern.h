/* Gives each distinct run of bytes a small number, counting from 1. A zeroed table is empty. */
#pragma once

#include <stdint.h>

#include "base/map.h"
#include "base/str.h"
#include "base/vector.h"

struct intern_table {
    struct map ids; /* hash of the bytes -> id */
    uint64_t seed;  /* of that hash: with a known one, it is easy to make collisions */
    VECTOR(struct str) items;
};

void intern_deinit(struct intern_table *table);

/* Copies the bytes if they are new. `added` may be NULL. */
uint32_t intern(struct intern_table *table, struct str bytes, bool *added);

/* 0 if the bytes are not in the table. */
uint32_t intern_find(const struct intern_table *table, struct str bytes);

/* Takes the next id even for bytes that have one, to rebuild a table whose ids are fixed. */
void intern_append(struct intern_table *table, struct str bytes);

/* The table's copy: followed by a NUL, aligned as by malloc, and valid while the table lives. */
static inline struct str intern_get(const struct intern_table *table, uint32_t id)
{
    return table->items.data[id - 1];
}

/* The table's copy of `text`, so equal texts get one pointer. */
static inline const char *intern_text(struct intern_table *table, const char *text)
{
    return intern_get(table, intern(table, str_from(text), NULL)).data;
}

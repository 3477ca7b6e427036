/* The names that tables give to functions. One that has several names has none. */
#pragma once

#include "base/intern.h"

/* A zeroed one is empty. */
struct table_names {
    struct intern_table texts;
    struct map ids; /* where a function starts -> its name's id, or UINT64_MAX if it has several */
};

void table_names_deinit(struct table_names *names);

void table_names_add(struct table_names *names, uint64_t start, const char *name);

/* NULL if it has none. */
const char *table_names_find(const struct table_names *names, uint64_t start);

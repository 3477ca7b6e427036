/* Where the functions of a binary of any architecture start and end, with or without symbols. */
#pragma once

#include "architecture/exidx.h"

/* The best first. */
enum range_source {
    RANGE_DWARF,
    RANGE_SYMBOL,
    RANGE_EXIDX, /* may be several functions */
};

struct function_range {
    uint64_t start, end;
    uint8_t source;
    bool is_thumb; /* known only of a symbol */
};

typedef VECTOR(struct function_range) function_list;

/* Ascending, and none overlaps another. Leaves out linkers' stubs. */
void functions_load(function_list *functions, const struct architecture *arch,
                    const struct elf_file *file, const exidx_table *exidx);

/* NULL if there is none around the address. */
const struct function_range *functions_find(const function_list *functions, uint64_t address);

/* In bytes, again without the stubs. */
uint64_t functions_code_size(const struct elf_file *file);

/* Finds a function's arguments and result from its module's DWARF. */
#pragma once

#include "base/map.h"
#include "symbols/dwarf/index.h"
#include "symbols/dwarf/sections.h"
#include "trace/native/binary.h"
#include "trace/native/enums.h"
#include "trace/native/rules.h"

/* A zeroed one finds nothing. */
struct signatures {
    struct found_file own, shared;
    struct dwarf_sections sections, shared_sections;
    struct dwarf_index index;
    struct enum_table *enums;
    struct map enum_numbers; /* DIE -> 1 + its number in `enums` */
};

/* `signatures` needs signatures_deinit either way. */
struct error *signatures_open(struct signatures *signatures, const struct native_binary *binary,
                              const struct debug_search *search, struct enum_table *enums)
    must_check;
void signatures_deinit(struct signatures *signatures);

/* `body` is from arch_body_start. False if the function is not described. */
bool signatures_find(struct signatures *signatures, const struct native_function *function,
                     uint64_t body, struct value_list *values);

/*
 * From an address to the functions that are active there, inlined ones included, and their lines.
 * Units, functions and inlined calls form a tree, whose levels are read when first entered.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/map.h"
#include "base/vector.h"
#include "symbols/dwarf/sections.h"
#include "symbols/search/debug_search.h"

/* Strings belong to libdw or to the index, and are NULL when unknown. */
struct dwarf_frame {
    const char *name, *linkage_name;
    const char *directory; /* where the compiler ran: `file` may be relative to it */
    const char *file;
    uint32_t line, first_line;
};

typedef VECTOR(struct dwarf_frame) dwarf_frames;

struct dwarf_index {
    Dwarf *dwarf;
    const struct disk_cache *cache;
    const struct found_file *file;
    const struct debug_search *search;
    struct dwarf_scope *root;
    VECTOR(struct dwarf_scope *) scopes;
    struct map restored;        /* the scopes of ranges that came from the cache, by offset */
    struct map qualified_names; /* by the DIE of a function or of a call's origin */
    size_t unit_count;
    size_t bytes_read; /* of line tables: a measure of the memory that lookups have touched */

    /* The first trouble of each kind that lookups have met, or NULL. */
    const char *damage;
    const char *missing_split_file;
};

/* `sections` are those of `file`. All three must outlive it; the last two find split units. */
void dwarf_index_init(struct dwarf_index *index, const struct dwarf_sections *sections,
                      const struct found_file *file, const struct debug_search *search);

/* Accepts a zeroed one. */
void dwarf_index_deinit(struct dwarf_index *index);

/* The unit that covers `address`, or NULL. */
Dwarf_Die *dwarf_index_unit(struct dwarf_index *index, uint64_t address);

/* The function whose code covers `address`, or NULL. */
Dwarf_Die *dwarf_index_function(struct dwarf_index *index, uint64_t address);

/*
 * Replaces `frames` with the chain at `address`, outermost first: each frame's line is that of its
 * call to the next. The first may have a line and no name. Empty if no unit covers the address.
 */
void dwarf_index_lookup(struct dwarf_index *index, uint64_t address, dwarf_frames *frames);

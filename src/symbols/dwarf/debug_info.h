/*
 * The DWARF of one module, read in bounded memory. Addresses fall into groups, one a unit. Look up
 * each group's addresses together: between groups, what libdw has read may be dropped.
 */
#pragma once

#include "symbols/dwarf/index.h"
#include "symbols/dwarf/sections.h"
#include "symbols/search/debug_search.h"

/* A zeroed one has no DWARF, and finds nothing. */
struct debug_info {
    const struct found_file *file;
    const struct debug_search *search;
    char *path;               /* where the file really is */
    struct found_file shared; /* by dwz */
    struct dwarf_sections sections, shared_sections;
    struct dwarf_index index;
    uint64_t group; /* of the last lookup */
    struct error *trouble;
};

/* `file` and `search` must outlive it. What goes wrong is left for debug_info_trouble. */
void debug_info_open(struct debug_info *info, const struct found_file *file,
                     const struct debug_search *search);
void debug_info_deinit(struct debug_info *info);

static inline bool debug_info_is_open(const struct debug_info *info)
{
    return info->index.dwarf;
}

uint64_t debug_info_group(struct debug_info *info, uint64_t address);

/* As dwarf_index_lookup. The strings are valid until the next lookup. */
void debug_info_lookup(struct debug_info *info, uint64_t address, dwarf_frames *frames);

/* The first damage or missing file that opening or a lookup has met, or NULL. It stays `info`'s. */
const struct error *debug_info_trouble(struct debug_info *info);

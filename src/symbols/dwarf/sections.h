/* Prepares a file's sections for libdw, in memory only. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/disk_cache.h"

/* A zeroed one is empty. */
struct dwarf_sections {
    Dwarf *dwarf;
    struct disk_cache cache;
    VECTOR(void *) unpacked;
    VECTOR(struct str) mapped; /* from the cache */
    bool has_locations;
};

/*
 * Opens the DWARF that naming needs, and no more. `file` must come from elf_file_map, and its link
 * to a dwz file is gone afterwards. `sections` needs dwarf_sections_deinit either way.
 */
struct error *dwarf_sections_open(const struct elf_file *file, const char *path,
                                  struct dwarf_sections *sections) must_check;

/* The same, and also the lists that say where variables are. */
struct error *dwarf_sections_open_with_locations(const struct elf_file *file, const char *path,
                                                 struct dwarf_sections *sections) must_check;

/*
 * Replaces `dwarf` with a fresh handle, or with NULL. That is the only way to make libdw free the
 * line tables that it has read. The file's mapped pages are let go too.
 */
void dwarf_sections_reopen(struct dwarf_sections *sections);

void dwarf_sections_deinit(struct dwarf_sections *sections);

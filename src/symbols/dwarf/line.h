/* The row of a unit's line table that covers an address. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/disk_cache.h"
#include "symbols/dwarf/line_program.h"

/* libdw reads the names of the files, and the rows too where line_program cannot. */
struct dwarf_lines {
    Dwarf_Files *files;
    Dwarf_Lines *rows;
    size_t row_count;
    struct line_program program;
};

/* The unit's file must be mapped writable. False if libdw finds the table damaged. */
bool dwarf_lines_init(struct dwarf_lines *lines, Dwarf_Die *unit, const struct disk_cache *cache);
void dwarf_lines_deinit(struct dwarf_lines *lines);

/* Returns the file, which belongs to libdw. If there is no row: NULL, and `line` is untouched. */
const char *dwarf_lines_find(const struct dwarf_lines *lines, uint64_t address, uint32_t *line);

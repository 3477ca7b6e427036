/* The half of a unit that -gsplit-dwarf leaves in a .dwo file. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/search/debug_search.h"

/* The file that `unit` names, or NULL if it is whole. */
const char *split_unit_name(Dwarf_Die *unit);

/*
 * Looks beside `file`, which holds `unit` and must come from elf_file_map, then where it was
 * compiled, both in the file's root, and then in the user's directories. `split` stays as it is
 * if no file has the other half.
 */
bool split_unit_find(const struct debug_search *search, const struct found_file *file,
                     Dwarf_Die *unit, Dwarf_Die *split);

/*
 * A file's .eh_frame, for libdw. libdw makes room for as many registers and saved states as an
 * entry names, so that ten bytes can cost it gigabytes. Every entry that it could reach is checked
 * first.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

/* For dwarf_cfi_end. NULL if the file has no tables, or ones that no compiler would write. */
Dwarf_CFI *unwind_tables_open_any(const struct elf_file *file);

/* The same, but NULL unless the file is 64-bit and little-endian, as the host's code is. */
Dwarf_CFI *unwind_tables_open(const struct elf_file *file);

/* The .debug_frame of `debug`, which is the file's DWARF or NULL, and owns the result. */
Dwarf_CFI *unwind_tables_of_debug_frame(const struct elf_file *file, Dwarf *debug);

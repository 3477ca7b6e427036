/*
 * Names for a stripped interpreter or extension, from the tables by which Python calls it: methods,
 * getters and setters, and the slots of types. They give names such as `zlib.compress`,
 * `Pattern.match` and `list.__getitem__`. All of it comes from the file's initial data.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/tables/table_names.h"

/* Adds nothing for a file that does not use Python's C API. */
void python_tables_read(const struct elf_file *file, struct table_names *names);

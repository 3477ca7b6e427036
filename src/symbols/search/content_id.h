/*
 * The identity of a file that has no build id, such as conda's: CODE, or CODE-LINES.
 *
 * CODE is a hash of the executable segments, which stripping and conda's rewriting of prefixes
 * leave alone. LINES is a hash of the symbol names and the line table, if the file has one: it
 * tells apart builds whose sources differ only in names or comments.
 */
#pragma once

#include "symbols/elf_file.h"

/* Reads a bounded amount, so it may run while sampling. NULL if the file's code is unreadable. */
char *content_id_compute(const struct elf_file *file);

/* Whether they can be the same build, one of them perhaps stripped. */
bool content_id_matches(const char *a, const char *b);

/* ARM's own unwind tables, .ARM.exidx and .ARM.extab, as its Exception Handling ABI defines them.
 */
#pragma once

#include "architecture/architecture.h"
#include "architecture/row.h"

/* It holds up to the next one. Linkers merge those of neighbours that unwind alike. */
struct exidx_entry {
    uint32_t start;
    uint32_t data, data_address;
};

typedef VECTOR(struct exidx_entry) exidx_table;

/* Ascending. Stays empty if the file has none. */
void exidx_load(exidx_table *table, const struct elf_file *file);

bool exidx_can_unwind(const struct exidx_entry *entry);

/* False if there is no entry for the address, or it says that the code cannot be unwound. */
bool exidx_row(const exidx_table *table, const struct elf_file *file, uint64_t address,
               struct frame_row *row);

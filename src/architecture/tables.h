/* All that a binary of any architecture says of its frames. */
#pragma once

#include "architecture/functions.h"

struct frame_tables {
    const struct architecture *arch;
    const struct elf_file *file;
    function_list functions;

    Dwarf_CFI *eh_frame, *debug_frame;
    Dwarf *debug; /* owns `debug_frame` */
    exidx_table exidx;
};

/* `file` must outlive them. */
void frame_tables_init(struct frame_tables *tables, const struct architecture *arch,
                       const struct elf_file *file);
void frame_tables_deinit(struct frame_tables *tables);

/* From .eh_frame, .debug_frame or .ARM.exidx. False if none covers the address. */
bool frame_tables_row(const struct frame_tables *tables, uint64_t address, struct frame_row *row);

/* From the code between the start of a function and `address`. See prologue.h. */
bool frame_tables_guess_row(const struct frame_tables *tables,
                            const struct function_range *function, uint64_t address,
                            struct frame_row *row);

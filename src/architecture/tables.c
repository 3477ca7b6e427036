#include "architecture/tables.h"

#include <dwarf.h>

#include "architecture/prologue.h"
#include "base/cleanup.h"
#include "symbols/unwind_tables.h"

void frame_tables_init(struct frame_tables *tables, const struct architecture *arch,
                       const struct elf_file *file)
{
    *tables = (struct frame_tables){arch, file, .eh_frame = unwind_tables_open_any(file)};
    exidx_load(&tables->exidx, file);
    functions_load(&tables->functions, arch, file, &tables->exidx);
    /* Opening DWARF reads all of it, so only for the sake of this section. */
    if (elf_file_section(file, ".debug_frame", &(GElf_Shdr){0})) {
        tables->debug = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
        tables->debug_frame = unwind_tables_of_debug_frame(file, tables->debug);
    }
}

void frame_tables_deinit(struct frame_tables *tables)
{
    vector_deinit(&tables->functions);
    vector_deinit(&tables->exidx);
    dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->debug);
}

/* Undoes libdw's spelling of the simple rules as expressions. */
static struct place place_of(Dwarf_Op *operations, size_t count, bool is_temporary)
{
    if (!count)
        return (struct place){.kind = operations ? PLACE_LOST : PLACE_SAME};
    const Dwarf_Op *first = operations, *last = operations + count - 1;
    if (count == 1 && (first->atom == DW_OP_regx || first->atom == DW_OP_bregx)) {
        return (struct place){PLACE_REGISTER, (uint8_t)MIN(first->number, SLOT_COUNT),
                              .offset = first->atom == DW_OP_bregx ? (int64_t)first->number2 : 0};
    }
    if (!is_temporary)
        return (struct place){PLACE_EXPRESSION, .operations = operations, .count = count};
    bool has_offset = count > 1 && first[1].atom == DW_OP_plus_uconst;
    return (struct place){last->atom == DW_OP_stack_value ? PLACE_CFA : PLACE_SAVED,
                          .offset = has_offset ? (int64_t)first[1].number : 0};
}

static struct place register_place(Dwarf_Frame *frame, int column)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    if (dwarf_frame_register(frame, column, room, &operations, &count) != 0)
        return (struct place){.kind = PLACE_LOST};
    return place_of(operations, count, operations == room);
}

static bool dwarf_row(const struct architecture *arch, Dwarf_CFI *section, uint64_t address,
                      struct frame_row *row)
{
    auto_free Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    if (!section || dwarf_cfi_addrframe(section, address, &frame) != 0 ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return false;
    *row = (struct frame_row){ROW_DWARF, .cfa = place_of(operations, count, false)};
    int column = dwarf_frame_info(frame, NULL, &row->end, &row->is_signal_frame);
    if (column < 0)
        return false;
    for (int slot = 0; slot < arch->registers.count; slot++)
        row->registers[slot] = register_place(frame, slot);
    row->return_slot = (uint8_t)MIN(column, SLOT_LINK);
    row->registers[row->return_slot] = register_place(frame, column);
    return true;
}

bool frame_tables_row(const struct frame_tables *tables, uint64_t address, struct frame_row *row)
{
    return dwarf_row(tables->arch, tables->eh_frame, address, row) ||
           dwarf_row(tables->arch, tables->debug_frame, address, row) ||
           exidx_row(&tables->exidx, tables->file, address, row);
}

bool frame_tables_guess_row(const struct frame_tables *tables,
                            const struct function_range *function, uint64_t address,
                            struct frame_row *row)
{
    if (!tables->arch->read_prologue || !function || function->source != RANGE_SYMBOL)
        return false;
    uint8_t code[PROLOGUE_SIZE_LIMIT];
    size_t size = MIN(address - function->start, sizeof code);
    return elf_file_read(tables->file, function->start, code, size) &&
           tables->arch->read_prologue(cursor_make(code, size), function->is_thumb, row);
}

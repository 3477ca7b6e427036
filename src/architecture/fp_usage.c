#include "architecture/fp_usage.h"

#include <dwarf.h>

#include "base/cleanup.h"

enum {
    INSTRUCTION_ALIGNMENT = 2,
    /* How far from where a frame opens the instruction that links it may be scheduled. */
    LINK_DISTANCE = 256,
};

struct function {
    const struct frame_tables *tables;
    const struct function_range *range;
};

/* Whether the architecture's `sets_link` is near `address`. */
static bool sets_link(const struct function *function, uint64_t address)
{
    const struct architecture *arch = function->tables->arch;
    uint8_t bytes[2 * LINK_DISTANCE];
    uint64_t start = address - MIN(address - function->range->start, LINK_DISTANCE);
    size_t size = MIN(function->range->end - start, sizeof bytes);
    if (!arch->sets_link.size || !elf_file_read(function->tables->file, start, bytes, size))
        return false;
    size_t step = arch->sets_link.size == 4 ? 4 : INSTRUCTION_ALIGNMENT;
    for (struct cursor code = cursor_make(bytes, size); code.left; cursor_take(&code, step)) {
        if (architecture_matches(arch, code, &arch->sets_link))
            return true;
    }
    return false;
}

static bool has_frame(const struct architecture *arch, const struct frame_row *row)
{
    /* With a link register, only a function that saves it or the frame pointer is in the way. */
    if (!arch->entry_cfa) {
        const struct frame_layout *layout = arch->layouts;
        bool is_leaf_record = row->cfa.slot != arch->sp; /* gcc's: the link alone */
        return row->registers[row->return_slot].kind != PLACE_SAME ||
               (row->registers[layout->pointer].kind != PLACE_SAME && !is_leaf_record);
    }
    return row->cfa.kind != PLACE_REGISTER || row->cfa.slot != arch->sp ||
           row->cfa.offset > arch->entry_cfa;
}

/* A function that realigns its stack finds its CFA by an expression, and its link as *(FP + 0). */
static bool is_realigned(const struct frame_layout *layout, const struct place *link)
{
    if (link->kind != PLACE_EXPRESSION)
        return false;
    const Dwarf_Op *last = &link->operations[link->count - 1];
    return last->atom == DW_OP_breg0 + layout->pointer && (int64_t)last->number == layout->link;
}

static bool is_in_layout(const struct function *function, const struct frame_layout *layout,
                         const struct frame_row *row, uint64_t address)
{
    const struct architecture *arch = function->tables->arch;
    if (layout->is_back_chain)
        return has_frame(arch, row) && sets_link(function, address);
    const struct place *link = &row->registers[layout->pointer];
    const struct place *return_address = &row->registers[row->return_slot];
    if (is_realigned(layout, link))
        return true;
    if (link->kind != PLACE_SAVED || return_address->kind != PLACE_SAVED ||
        row->cfa.kind != PLACE_REGISTER ||
        return_address->offset - link->offset != layout->return_address - layout->link)
        return false;
    if (row->cfa.slot == layout->pointer)
        return row->cfa.offset + link->offset == layout->link;
    /* A cold part starts inside a frame that was linked elsewhere. */
    return arch->sets_link.size &&
           (address == function->range->start || sets_link(function, address));
}

static enum fp_usage usage_at(const struct function *function, const struct frame_row *row,
                              uint64_t address, const struct frame_layout **layout)
{
    const struct architecture *arch = function->tables->arch;
    if (row->is_signal_frame || row->registers[row->return_slot].kind == PLACE_LOST)
        return FP_FRAMELESS;
    enum fp_usage usage = has_frame(arch, row) ? FP_OMITS : FP_FRAMELESS;
    for (const struct frame_layout *each = arch->layouts; each->name; each++) {
        if (is_in_layout(function, each, row, address)) {
            *layout = each;
            return FP_KEEPS;
        }
        if (usage == FP_OMITS && each->is_thumb && row->cfa.slot == each->pointer)
            usage = FP_UNWALKABLE;
    }
    return usage;
}

enum fp_usage fp_usage_of(const struct frame_tables *tables, const struct function_range *range,
                          const struct frame_layout **layout)
{
    *layout = tables->arch->layouts;
    if (tables->arch->always_keeps)
        return FP_KEEPS;
    if (!range)
        return FP_UNKNOWN;

    struct function function = {tables, range};
    struct frame_row row;
    enum fp_usage worst = FP_UNKNOWN;
    bool is_leaf = true, has_leaf_record = false;
    for (uint64_t address = range->start; address < range->end;
         address = MAX(row.end, address + 1)) {
        if (!frame_tables_row(tables, address, &row))
            break;
        enum fp_usage usage = usage_at(&function, &row, address, layout);
        /* A thread's root runs on from code that has a caller. */
        if (usage == FP_KEEPS || row.registers[row.return_slot].kind == PLACE_LOST)
            return usage;
        worst = MAX(worst, usage);
        is_leaf &= row.registers[row.return_slot].kind == PLACE_SAME;
        has_leaf_record |= row.cfa.slot != tables->arch->sp;
    }
    if (is_leaf && has_leaf_record && !tables->arch->entry_cfa)
        return FP_FRAMELESS; /* though between saving its link and setting FP it seemed not */
    if (worst == FP_UNKNOWN && frame_tables_guess_row(tables, range, range->end, &row))
        return usage_at(&function, &row, range->end, layout);
    return worst;
}

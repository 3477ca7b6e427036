#include "unwind/portable/guess.h"

#include "architecture/prologue.h"
#include "base/cleanup.h"

enum {
    INSTRUCTION_SIZE = 4,
    SHORT_INSTRUCTION_SIZE = 2,
    SEARCH_DISTANCE = 64 << 10, /* more than the largest function, the interpreter's loop */
    CANDIDATE_LIMIT = 16,
    ARGUMENTS_SIZE = 16, /* what ARM code may push before its registers, and how far before */
    NEAR_DISTANCE = 4 << 10,
};

static bool follows_call(const struct portable_walk *walk)
{
    uint8_t code[INSTRUCTION_SIZE];
    return address_space_find(walk->space, walk->state.pc) &&
           memory_read(walk->space->memory, walk->state.pc - sizeof code, code, sizeof code) &&
           walk->arch->ends_in_call(code, walk->state.is_thumb);
}

static bool try_row(struct portable_walk *walk, const struct frame_row *row)
{
    struct portable_walk next = *walk;
    if (step_by_row(&next, row) != STEP_DONE)
        return false;
    struct portable_walk probe = next;
    if (!follows_call(&next) && !portable_leave_signal_frame(&probe))
        return false;
    *walk = next;
    return true;
}

/* The code that leads up to where the walk stands, in which to look for a function's start. */
struct search {
    const struct portable_walk *walk;
    const uint8_t *code;
    size_t size;
};

static bool read_from(const struct search *search, size_t start, size_t limit,
                      struct frame_row *row)
{
    struct cursor code = cursor_make(search->code + start, MIN(search->size - start, limit));
    return search->walk->arch->read_prologue(code, search->walk->state.is_thumb, row);
}

static bool opens_frame(const struct search *search, size_t start, struct frame_row *row)
{
    return read_from(search, start, INSTRUCTION_SIZE, row) && row->cfa.offset > 0 &&
           read_from(search, start, PROLOGUE_SIZE_LIMIT, row) &&
           row->registers[row->return_slot].kind == PLACE_SAVED;
}

/* A function may first put arguments that came in registers next to those on the stack. */
static void include_arguments(const struct search *search, size_t start, size_t stride,
                              struct frame_row *row)
{
    const struct frame_row found = *row;
    int64_t slot = found.cfa.offset + found.registers[found.return_slot].offset;
    struct frame_row wider;
    for (size_t back = stride; back <= MIN(start, ARGUMENTS_SIZE); back += stride) {
        if (opens_frame(search, start - back, &wider) && wider.cfa.offset > row->cfa.offset &&
            wider.cfa.offset - found.cfa.offset <= ARGUMENTS_SIZE &&
            wider.cfa.offset + wider.registers[wider.return_slot].offset == slot)
            *row = wider;
    }
}

/*
 * A function that was interrupted may be a leaf, and the prologue found that of another. It is its
 * own if it saved what is still in the link register, or if that is left from a call of its own.
 */
static bool is_own_prologue(const struct portable_walk *walk, const struct portable_walk *caller,
                            uint64_t start)
{
    const struct architecture *arch = walk->arch;
    uint64_t link = walk->state.value[arch->return_address] & arch->code_mask;
    return !walk->state.is_interrupted || link == caller->state.pc ||
           (link > start && link < walk->state.pc + NEAR_DISTANCE);
}

/* Without a symbol, the function starts at the nearest prologue that leads to a caller. */
static bool search_prologue(struct portable_walk *walk, const struct portable_place *place)
{
    uint64_t end = place->address + !walk->state.is_interrupted, floor = end;
    vector_for_each(segment, &place->module->file.segments) {
        if (segment->p_type == PT_LOAD && place->address - segment->p_vaddr < segment->p_filesz)
            floor = segment->p_vaddr;
    }
    size_t size = MIN(end - floor, SEARCH_DISTANCE);
    auto_free uint8_t *code = xmalloc(size + 1);
    if (!elf_file_read(&place->module->file, end - size, code, size))
        return false;

    struct search search = {walk, code, size};
    bool is_arm = walk->arch->registers.status && !walk->state.is_thumb;
    size_t stride = is_arm ? INSTRUCTION_SIZE : SHORT_INSTRUCTION_SIZE, tried = 0;
    for (size_t back = stride; back <= size && tried < CANDIDATE_LIMIT; back += stride) {
        struct frame_row row;
        if (functions_find(&place->tables->functions, end - back))
            break; /* that is another function */
        if (!opens_frame(&search, size - back, &row))
            continue;
        tried++;
        include_arguments(&search, size - back, stride, &row);
        struct portable_walk next = *walk;
        if (!try_row(&next, &row))
            continue;
        if (!is_own_prologue(walk, &next, walk->state.pc - back))
            break;
        *walk = next;
        return true;
    }
    return false;
}

enum step_result step_by_prologue(struct portable_walk *walk, const struct portable_place *place)
{
    const struct architecture *arch = walk->arch;
    struct frame_row row;
    if (!arch->read_prologue)
        return STEP_UNKNOWN;
    if (place->function) {
        uint64_t end = place->address + !walk->state.is_interrupted;
        return frame_tables_guess_row(place->tables, place->function, end, &row) &&
                       try_row(walk, &row)
                   ? STEP_DONE
                   : STEP_UNKNOWN;
    }
    row = row_at_entry(ROW_PROLOGUE, arch->sp, arch->return_address);
    return search_prologue(walk, place) || (walk->state.is_interrupted && try_row(walk, &row))
               ? STEP_DONE
               : STEP_UNKNOWN;
}

#include "unwind/portable/walk.h"

#include "architecture/fp_usage.h"
#include "cpython/binary.h"
#include "unwind/portable/guess.h"

enum {
    FRAME_LIMIT = 1 << 19, /* forged signal frames can make a cycle */
    ENTRY_CODE_SIZE = 128,
};

static struct portable_place locate(const struct portable_walk *walk)
{
    return portable_locate(walk, walk->state.pc, walk->state.is_interrupted);
}

static bool find_row(const struct portable_walk *walk, const struct portable_place *place,
                     struct frame_row *row)
{
    if (!place->tables || !frame_tables_row(place->tables, place->address, row))
        return false;
    struct frame_row so_far;
    if (row->source == ROW_EXIDX && walk->state.is_interrupted && !row->is_signal_frame &&
        frame_tables_guess_row(place->tables, place->function, place->address, &so_far) &&
        so_far.cfa.slot == walk->arch->sp &&
        (row->cfa.slot != so_far.cfa.slot || so_far.cfa.offset < row->cfa.offset))
        *row = so_far; /* the prologue has not ended */
    return true;
}

static uint64_t entry_of(const struct portable_walk *walk, const struct portable_place *place)
{
    return place->module->file.header.e_entry & walk->arch->code_mask;
}

/* An ordinary library's "entry point" is just its first code. */
static bool is_entry(const struct portable_walk *walk, const struct portable_place *place)
{
    const struct elf_file *file = &place->module->file;
    uint64_t entry = entry_of(walk, place);
    return entry && place->address - entry < ENTRY_CODE_SIZE &&
           (!place->function || place->function->start == entry) &&
           (file->header.e_type == ET_EXEC || elf_file_segment(file, PT_INTERP) ||
            !elf_file_section(file, ".init", &(GElf_Shdr){0}));
}

static bool ends_thread(const struct portable_walk *walk, const struct portable_place *place)
{
    const struct elf_file *file = &place->module->file;
    uint8_t code[sizeof(uint64_t)];
    if (walk->state.is_interrupted || !elf_file_read(file, place->address + 1, code, sizeof code))
        return false;
    for (const struct instruction *each = walk->arch->thread_exits; each->size; each++) {
        if (architecture_matches(walk->arch, cursor_make(code, sizeof code), each))
            return true;
    }
    return false;
}

static enum step_result step(struct portable_walk *walk, const struct portable_place *place,
                             bool *is_guess)
{
    struct frame_row row;
    uint64_t link;
    if (place->tables && ends_thread(walk, place))
        return STEP_ROOT;
    if (find_row(walk, place, &row))
        return step_by_row(walk, &row);
    *is_guess |= !walk->arch->always_keeps || walk->state.is_interrupted;
    /* Where tables are rare so are frame pointers, and the register may be an outer frame's. */
    return place->tables && walk->arch->read_prologue ? step_by_prologue(walk, place)
                                                      : step_by_frame_pointer(walk, &link);
}

static void push_frame(const struct portable_walk *walk, const struct portable_place *place,
                       struct native_stack *stack)
{
    /* What location_get works out from the tables, it does only for the host's architecture. */
    struct location *location = location_get(place->module, place->address);
    if (place->function && place->function->source != RANGE_EXIDX) {
        location->function = place->function->start;
        location->in_eval |= location->function == python_binary_of(place->module)->eval;
    }
    uint64_t sp = walk->state.value[walk->arch->sp];
    vector_push(
        &stack->frames,
        (struct native_frame){.location = location, .pc = walk->state.pc, .sp = sp, .cfa = sp});
}

static enum loss_cause unwind(struct portable_walk *walk, struct native_stack *stack)
{
    while (stack->frames.size < FRAME_LIMIT) {
        struct portable_walk next = *walk;
        enum step_result result = step_out_of_signal(&next);
        /* No call precedes the code that a handler returns to. */
        struct portable_place place =
            result == STEP_UNKNOWN ? locate(walk) : portable_locate(walk, walk->state.pc, true);
        if (!place.module)
            return LOSS_UNKNOWN_CODE;
        push_frame(walk, &place, stack);
        if (place.tables && is_entry(walk, &place)) {
            vector_last(&stack->frames)->location->function = entry_of(walk, &place);
            return LOSS_NONE;
        }
        if (result == STEP_UNKNOWN)
            result = step(&next, &place, &stack->inferred);
        if (result == STEP_ROOT)
            return LOSS_NONE;
        if (result == STEP_UNREADABLE)
            return LOSS_STACK_UNREADABLE;
        if (result == STEP_UNKNOWN)
            return place.tables ? LOSS_NO_UNWIND_INFO : LOSS_UNKNOWN_CODE;
        *walk = next;
        if (!walk->state.is_interrupted)
            vector_last(&stack->frames)->cfa = walk->state.value[walk->arch->sp];
    }
    return LOSS_DEPTH_LIMIT;
}

void portable_unwind(struct portable_walk *walk, struct native_stack *stack)
{
    stack->frames.size = 0;
    stack->inferred = false;
    stack->unknown_pc = 0;
    stack->loss = unwind(walk, stack);
}

static bool leave_innermost(struct portable_walk *walk)
{
    struct portable_place place = locate(walk);
    const struct frame_layout *layout;
    struct frame_row row;
    if (!place.tables)
        return false;
    enum fp_usage usage = fp_usage_of(place.tables, place.function, &layout);
    if (usage == FP_OMITS || usage == FP_UNWALKABLE)
        return false;
    return (find_row(walk, &place, &row) ? step_by_row(walk, &row)
                                         : step_by_prologue(walk, &place)) == STEP_DONE;
}

void portable_follow_chain(struct portable_walk *walk, chain_links *links)
{
    uint64_t pointer = walk->state.value[walk->arch->sp];
    if (walk->state.is_interrupted && leave_innermost(walk))
        vector_push(links, (struct chain_link){walk->state.pc, pointer});
    while (step_by_frame_pointer(walk, &pointer) == STEP_DONE)
        vector_push(links, (struct chain_link){walk->state.pc, pointer});
}

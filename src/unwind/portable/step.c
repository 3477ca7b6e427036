#include "unwind/portable/step.h"

#include <dwarf.h>

#include "target/core.h"
#include "unwind/expression.h"

enum {
    RED_ZONE_LIMIT = 288,       /* below SP: ppc64le's is the largest */
    OVERFLOW_LIMIT = 1 << 20,   /* how far below its stack a thread that overflowed may be */
    REGISTER_SET_LIMIT = 48 * 8 /* again ppc64le's */
};

static void bound_by_core(struct portable_walk *walk, const struct core *core, uint64_t sp)
{
    vector_for_each(segment, &core->segments) {
        if (!segment->stored || segment->start + segment->size <= sp)
            continue;
        if (segment->start <= sp || segment->start - sp < OVERFLOW_LIMIT) {
            walk->low = segment->start;
            walk->high = segment->start + segment->size;
        }
        return;
    }
}

void portable_start(struct portable_walk *walk, const struct frame_state *state)
{
    uint64_t sp = state->value[walk->arch->sp];
    const struct stack_copy *copy = walk->snapshot ? snapshot_stack_at(walk->snapshot, sp) : NULL;
    walk->state = *state;
    walk->is_sp_inexact = false;
    walk->low = copy ? copy->start : 0;
    walk->high = copy ? copy->start + copy->size : 0;
    if (!walk->snapshot)
        bound_by_core(walk, walk->space->memory.core, sp);
    walk->low = MAX(walk->low, sp - MIN(sp, RED_ZONE_LIMIT));
}

static bool read_stack(const struct portable_walk *walk, uint64_t address, void *data, size_t size)
{
    if (address < walk->low || address > walk->high || size > walk->high - address)
        return false;
    if (!walk->snapshot)
        return memory_read(walk->space->memory, address, data, size);
    const struct stack_copy *copy = snapshot_stack_at(walk->snapshot, address);
    if (!copy || size > copy->size - (address - copy->start))
        return false;
    memcpy(data, copy->data + (address - copy->start), size);
    return true;
}

static bool read_word(const void *context, uint64_t address, uint64_t *word)
{
    const struct portable_walk *walk = context;
    uint8_t bytes[sizeof *word];
    if (!read_stack(walk, address, bytes, walk->arch->word_size))
        return false;
    *word = architecture_word(walk->arch, &(struct cursor){bytes, sizeof bytes, false});
    return true;
}

static void destroy_tables(void *tables)
{
    frame_tables_deinit(tables);
    free(tables);
}

const struct frame_tables *portable_tables_of(struct module *module)
{
    const struct architecture *arch =
        module->file.elf ? architecture_of(&module->file.header) : NULL;
    if (arch && !module->frames.data) {
        module->frames =
            (struct module_cache){xmalloc(sizeof(struct frame_tables)), destroy_tables};
        frame_tables_init(module->frames.data, arch, &module->file);
    }
    return module->frames.data;
}

struct portable_place portable_locate(const struct portable_walk *walk, uint64_t pc,
                                      bool is_interrupted)
{
    uint64_t address = pc - !is_interrupted;
    const struct mapping *mapping = address_space_find(walk->space, address);
    if (!mapping)
        return (struct portable_place){0};
    struct portable_place place = {mapping->module, .address = address - mapping->bias};
    const struct frame_tables *tables = portable_tables_of(place.module);
    if (tables && tables->arch == walk->arch) {
        place.tables = tables;
        place.function = functions_find(&tables->functions, place.address);
    }
    return place;
}

static void set_return_address(const struct architecture *arch, struct frame_state *state,
                               uint64_t address)
{
    state->pc = address & arch->code_mask;
    state->is_thumb = arch->registers.status && (address & 1);
}

/* `is_value` is for the CFA, whose expression gives no address to read from. */
static enum step_result evaluate(const struct portable_walk *walk, const struct place *place,
                                 uint64_t cfa, bool is_value, uint64_t *value)
{
    const struct frame_state *state = &walk->state;
    if (place->kind == PLACE_REGISTER) {
        if (!frame_state_has(state, place->slot))
            return STEP_UNKNOWN;
        *value = state->value[place->slot] + (uint64_t)place->offset;
        return STEP_DONE;
    }
    *value = cfa + (uint64_t)place->offset;
    if (place->kind == PLACE_EXPRESSION) {
        struct expression_inputs inputs = {state->value, SLOT_COUNT, state->known, read_word, walk};
        if (!expression_run(&(struct expression){place->operations, place->count}, &inputs, cfa,
                            value))
            return STEP_UNKNOWN;
        is_value |= place->operations[place->count - 1].atom == DW_OP_stack_value;
    }
    return is_value || place->kind == PLACE_CFA || read_word(walk, *value, value) ? STEP_DONE
                                                                                  : STEP_UNREADABLE;
}

/* Without an exact SP, a frame that is described from SP can still be found by its record. */
static enum step_result find_cfa(const struct portable_walk *walk, const struct frame_row *row,
                                 uint64_t *cfa)
{
    const struct architecture *arch = walk->arch;
    if (!walk->is_sp_inexact || row->cfa.kind != PLACE_REGISTER || row->cfa.slot != arch->sp)
        return evaluate(walk, &row->cfa, 0, true, cfa);
    const struct frame_layout *layout = arch->layouts;
    const struct place *link = &row->registers[layout->pointer];
    if (!arch->sets_link.size || link->kind != PLACE_SAVED ||
        !frame_state_has(&walk->state, layout->pointer))
        return STEP_UNKNOWN;
    *cfa = walk->state.value[layout->pointer] + (uint64_t)(layout->link - link->offset);
    return STEP_DONE;
}

enum step_result step_by_row(struct portable_walk *walk, const struct frame_row *row)
{
    const struct architecture *arch = walk->arch;
    if (row->registers[row->return_slot].kind == PLACE_LOST)
        return STEP_ROOT;
    uint64_t cfa, value;
    enum step_result result = find_cfa(walk, row, &cfa);
    if (result != STEP_DONE)
        return result;

    struct frame_state caller = walk->state;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        const struct place *place = &row->registers[slot];
        if (place->kind == PLACE_SAME || place->kind == PLACE_LOST)
            continue;
        result = evaluate(walk, place, cfa, false, &value);
        if (result == STEP_DONE)
            frame_state_set(&caller, slot, value);
        else if (slot == row->return_slot)
            return result;
        else
            caller.known &= ~(UINT64_C(1) << slot);
    }
    if (!frame_state_has(&caller, row->return_slot))
        return STEP_UNKNOWN;
    set_return_address(arch, &caller, caller.value[row->return_slot]);
    caller.known &= ~(UINT64_C(1) << row->return_slot);
    caller.is_interrupted = row->is_signal_frame;
    if (row->is_signal_frame) {
        /* ARM's status register follows PC, and its tables do not tell of it. */
        uint64_t status = cfa + (uint64_t)row->registers[row->return_slot].offset + 4;
        caller.is_thumb = arch->registers.status && read_word(walk, status, &status) &&
                          (status & ARM_THUMB_STATE);
        portable_start(walk, &caller);
        return STEP_DONE;
    }

    /* Only an interrupted function can have no frame at all. */
    uint64_t sp = cfa - arch->entry_cfa + arch->call_size;
    if (!caller.pc)
        return STEP_ROOT;
    if (sp < walk->state.value[arch->sp] + !walk->state.is_interrupted || sp > walk->high)
        return STEP_UNKNOWN;
    frame_state_set(&caller, arch->sp, sp);
    walk->state = caller;
    walk->is_sp_inexact = false;
    return STEP_DONE;
}

static enum step_result step_by_layout(struct portable_walk *walk,
                                       const struct frame_layout *layout)
{
    const struct architecture *arch = walk->arch;
    const struct frame_state *state = &walk->state;
    uint64_t pointer = state->value[layout->pointer], sp = state->value[arch->sp];
    uint64_t link, return_address, link_address = pointer + (uint64_t)(int64_t)layout->link;
    if (!frame_state_has(state, layout->pointer) || pointer % arch->word_size ||
        link_address < sp || !read_word(walk, link_address, &link))
        return STEP_UNKNOWN;
    if (layout->is_back_chain && !link)
        return STEP_ROOT;
    uint64_t base = layout->is_back_chain ? link : pointer;
    uint64_t caller_sp = base + (uint64_t)layout->caller_sp;
    if (caller_sp <= sp ||
        !read_word(walk, base + (uint64_t)(int64_t)layout->return_address, &return_address))
        return STEP_UNKNOWN;

    /* ARM and Thumb code each leave the other's frame pointer alone, if both keep theirs. */
    struct frame_state caller = {0};
    for (const struct frame_layout *each = arch->layouts; each->name; each++) {
        if (frame_state_has(state, each->pointer))
            frame_state_set(&caller, each->pointer, state->value[each->pointer]);
    }
    frame_state_set(&caller, layout->pointer, link);
    frame_state_set(&caller, arch->sp, caller_sp);
    set_return_address(arch, &caller, return_address);
    if (!address_space_find(walk->space, caller.pc))
        return STEP_UNKNOWN;
    walk->state = caller;
    /* Where a call pushes nothing, a function may put its record anywhere in its frame. */
    walk->is_sp_inexact = arch->sets_link.size && !layout->is_back_chain;
    return STEP_DONE;
}

enum step_result step_by_frame_pointer(struct portable_walk *walk, uint64_t *link)
{
    enum step_result result = STEP_UNKNOWN;
    for (const struct frame_layout *layout = walk->arch->layouts;
         layout->name && result == STEP_UNKNOWN; layout++) {
        *link = walk->state.value[layout->pointer];
        if (layout->is_thumb == walk->state.is_thumb)
            result = step_by_layout(walk, layout);
    }
    return result;
}

enum step_result step_out_of_signal(struct portable_walk *walk)
{
    const struct architecture *arch = walk->arch;
    for (const struct signal_return *each = arch->signal_returns; each->code.size; each++) {
        uint8_t code[sizeof(uint64_t)], set[REGISTER_SET_LIMIT];
        if (!memory_read(walk->space->memory, walk->state.pc, code, each->code.size) ||
            !architecture_matches(arch, cursor_make(code, each->code.size), &each->code))
            continue;
        size_t size = (size_t)arch->registers.size * arch->word_size;
        if (walk->is_sp_inexact ||
            !read_stack(walk, walk->state.value[arch->sp] + each->registers, set, size))
            return STEP_UNREADABLE;
        struct frame_state state = architecture_read_registers(arch, cursor_make(set, size));
        portable_start(walk, &state);
        return STEP_DONE;
    }
    return STEP_UNKNOWN;
}

bool portable_leave_signal_frame(struct portable_walk *walk)
{
    struct portable_place place = portable_locate(walk, walk->state.pc, false);
    struct frame_row row;
    return step_out_of_signal(walk) == STEP_DONE ||
           (place.tables && frame_tables_row(place.tables, place.address, &row) &&
            row.is_signal_frame && step_by_row(walk, &row) == STEP_DONE);
}

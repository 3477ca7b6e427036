#include "audit/stacks.h"

#include "audit/share.h"
#include "base/cleanup.h"
#include "target/core.h"
#include "unwind/portable/walk.h"

const char *frame_class_name(enum frame_class class)
{
    return (const char *const[CLASS_COUNT]){"python", "jit", "other"}[class];
}

void walked_process_finish(struct walked_process *walked)
{
    map_for_each(entry, &walked->symbols)
        symbol_table_deinit(entry->pointer);
    map_deinit_and_free(&walked->symbols);
}

void walked_process_deinit(struct walked_process *walked)
{
    walked_process_finish(walked);
    vector_for_each(stack, &walked->stacks)
        vector_deinit(&stack->frames);
    vector_deinit(&walked->stacks);
    vector_deinit(&walked->breakers);
    intern_deinit(&walked->names);
    free(walked->core);
}

static const struct symbol_table *symbols_of(struct walked_process *walked, struct module *module)
{
    struct symbol_table *symbols = map_get_pointer(&walked->symbols, (uintptr_t)module);
    if (symbols)
        return symbols;
    symbols = xcalloc(1, sizeof *symbols);
    if (module->file.elf)
        symbol_table_load(symbols, &module->file);
    module->users++; /* so it stays until the dump goes */
    map_put_pointer(&walked->symbols, (uintptr_t)module, symbols);
    return symbols;
}

/* Sets `breaks` if the function is known to keep no frame pointer. */
static struct walked_frame describe(struct walked_process *walked, const struct location *location)
{
    struct module *module = location->module;
    const struct frame_tables *tables = portable_tables_of(module);
    const struct function_range *function =
        tables ? functions_find(&tables->functions, location->address) : NULL;
    const struct frame_layout *layout;
    enum fp_usage usage = tables ? fp_usage_of(tables, function, &layout) : FP_UNKNOWN;
    uint64_t start = location->function ? location->function : location->address;
    auto_free char *name =
        share_name_function(symbols_of(walked, module), start, location->address);
    return (struct walked_frame){
        .module = intern_text(&walked->names, module->path),
        .function = intern_text(&walked->names, name),
        .class = module->is_anonymous                       ? CLASS_JIT
                 : python_binary_of(module)->is_interpreter ? CLASS_PYTHON
                                                            : CLASS_OTHER,
        .breaks = usage == FP_OMITS || usage == FP_UNWALKABLE,
    };
}

/* Whether the frame is a signal's. If so, `walk` stands at the one that was interrupted. */
static bool resume_after(struct portable_walk *walk, const struct native_frame *frame)
{
    struct frame_state state = {.pc = frame->pc};
    frame_state_set(&state, walk->arch->sp, frame->sp);
    portable_start(walk, &state);
    return frame->cfa == frame->sp && portable_leave_signal_frame(walk);
}

/*
 * Follows the chain from frame `first`, where `walk` stands, and marks the frames that it finds up
 * to `last`. A link is a frame's if it has its address, and lies in the frame that it called.
 */
static void mark_found(struct portable_walk *walk, const struct native_stack *native, size_t first,
                       size_t last, struct walked_stack *stack)
{
    auto_vector chain_links links = {0};
    portable_follow_chain(walk, &links);
    stack->frames.data[first].is_found = true;
    size_t next = first + 1;
    vector_for_each(link, &links) {
        for (size_t i = next; i <= last && native->frames.data[i - 1].sp <= link->pointer; i++) {
            if (link->pc == native->frames.data[i].pc &&
                link->pointer <= native->frames.data[i].sp) {
                stack->frames.data[i].is_found = true;
                next = i + 1;
                break;
            }
        }
    }
}

/* The kernel's signal frames are in no chain, so each part between them is walked by itself. */
static void compare_walks(struct portable_walk walk, const struct native_stack *native,
                          struct walked_stack *stack)
{
    for (size_t first = 0, last = 0; last < native->frames.size; last++) {
        struct portable_walk resumed = walk;
        if (last + 1 < native->frames.size && !resume_after(&resumed, &native->frames.data[last]))
            continue;
        mark_found(&walk, native, first, last, stack);
        walk = resumed;
        first = last + 1;
    }
    /* From 3.15, JIT code runs in the frame of the function that enters it: one link is both's. */
    for (size_t i = 0; i + 2 < stack->frames.size; i++) {
        struct walked_frame *frame = &stack->frames.data[i];
        frame[1].is_found |= frame->class == CLASS_JIT && frame->is_found && frame[2].is_found &&
                             frame[1].class == CLASS_PYTHON && !frame[1].breaks &&
                             !native->frames.data[i + 1].location->in_eval;
    }
    /* Past a break, a frame is at fault only if its own code says so. */
    vector_for_each(frame, &stack->frames) {
        frame->breaks = frame != vector_last(&stack->frames) && !frame[1].is_found &&
                        (frame->is_found || frame->breaks);
    }
}

static bool breaks_earlier(const struct walked_stack *stack, const struct walked_frame *frame)
{
    for (const struct walked_frame *other = frame; other-- > stack->frames.data;) {
        if (other->breaks && other->module == frame->module)
            return true;
    }
    return false;
}

static void blame(struct walked_process *walked, const struct walked_frame *frame)
{
    vector_for_each(breaker, &walked->breakers) {
        if (breaker->module == frame->module) {
            breaker->stacks++;
            return;
        }
    }
    vector_push(&walked->breakers,
                (struct breaker){frame->module, frame->function, frame->class, .stacks = 1});
}

static void count_stack(struct walked_process *walked, const struct walked_stack *stack)
{
    bool is_whole = stack->reaches_root;
    vector_for_each(frame, &stack->frames) {
        walked->frames[frame->class]++;
        walked->found[frame->class] += frame->is_found;
        is_whole &= frame->is_found;
        if (frame->breaks && !breaks_earlier(stack, frame))
            blame(walked, frame);
    }
    walked->stack_count++;
    walked->whole_count += is_whole;
    walked->cut_count += !stack->reaches_root;
}

static bool is_same_stack(const struct walked_stack *a, const struct walked_stack *b)
{
    bool is_same = a->frames.size == b->frames.size && a->reaches_root == b->reaches_root;
    for (size_t i = 0; is_same && i < a->frames.size; i++) {
        const struct walked_frame *x = &a->frames.data[i], *y = &b->frames.data[i];
        is_same =
            x->function == y->function && x->module == y->module && x->is_found == y->is_found;
    }
    return is_same;
}

static void keep_stack(struct walked_process *walked, struct walked_stack *stack)
{
    vector_for_each(other, &walked->stacks) {
        if (is_same_stack(other, stack)) {
            other->count++;
            vector_deinit(&stack->frames);
            return;
        }
    }
    vector_push(&walked->stacks, *stack);
}

static struct frame_state host_state(const struct registers *registers)
{
    struct frame_state state = {.pc = registers->value[REGISTER_PC], .is_interrupted = true};
    for (unsigned slot = 0; slot < MIN(architecture_host()->registers.count, REGISTER_COUNT);
         slot++) {
        if (registers->known & REGISTER_BIT(slot))
            frame_state_set(&state, slot, registers->value[slot]);
    }
    return state;
}

/*
 * A blocked thread is not woken, so /proc gives neither its frame pointer nor its link register.
 * The first function to have saved the former has either linked its frame with it, or put it to
 * some other use, which leaves nothing to follow.
 */
static void recover_registers(const struct portable_walk *walk, const struct native_stack *native,
                              struct frame_state *state)
{
    const struct architecture *arch = walk->arch;
    const struct frame_layout *layout = arch->layouts;
    if (native->frames.size > 1)
        frame_state_set(state, arch->return_address, native->frames.data[1].pc);
    vector_for_each(frame, &native->frames) {
        struct portable_place place =
            portable_locate(walk, frame->pc, frame == native->frames.data);
        struct frame_row row;
        if (!place.tables || !frame_tables_row(place.tables, place.address, &row))
            return;
        const struct place *link = &row.registers[layout->pointer];
        if (link->kind == PLACE_SAME)
            continue;
        if (link->kind == PLACE_SAVED &&
            fp_usage_of(place.tables, place.function, &layout) == FP_KEEPS)
            frame_state_set(state, layout->pointer,
                            frame->cfa + (uint64_t)(link->offset - layout->link));
        return;
    }
}

void walked_process_add(struct walked_process *walked, struct dump *dump,
                        const struct process *process, const struct dump_thread *thread)
{
    struct portable_walk walk = {
        .arch = dump->core ? dump->core->arch : architecture_host(),
        .space = &process->space,
        .snapshot = dump->core ? NULL : &thread->snapshot,
    };
    const struct native_stack *native = dump_unwind(dump, process, thread);
    struct frame_state state = dump->core ? thread->state : host_state(&thread->snapshot.registers);
    if (!frame_state_has(&state, walk.arch->layouts->pointer))
        recover_registers(&walk, native, &state);
    portable_start(&walk, &state);

    struct walked_stack stack = {thread->tid, .count = 1, .reaches_root = !native->loss};
    vector_for_each(frame, &native->frames)
        vector_push(&stack.frames, describe(walked, frame->location));
    if (stack.frames.size)
        compare_walks(walk, native, &stack);
    count_stack(walked, &stack);
    keep_stack(walked, &stack);
}

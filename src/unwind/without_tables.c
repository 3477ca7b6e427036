#include "unwind/without_tables.h"

#include <elf.h>

#include "cpython/binary.h"
#include "unwind/detours.h"

enum {
    TRAMPOLINE_SIZE_LIMIT = 20,
    GUESSED_FRAME_LIMIT = 4096, /* bytes that are looked through for another return address */
    JIT_FRAME_LIMIT = 1024,
};

/* Where a call pushes nothing, a return address may be anywhere in a frame: that takes a search. */
#define RECORD_ENDS_FRAME (RETURN_SLOT != 0)

/* What CPython copies for each code object under -X perf. Its frame is 16 bytes at most. */
static const struct trampoline {
    int machine;
    const char *code;
    uint8_t size;
    uint8_t pushed_at, popped_at; /* offsets between which it has the whole frame */
    uint8_t fp_slot;
} trampolines[] = {
    /* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
    {EM_X86_64, "\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3", 11, 4, 10, 0},
    /* push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret */
    {EM_X86_64, "\x55\x48\x89\xe5\xff\xd1\x5d\xc3", 8, 1, 7, FRAME_RECORD_SIZE},
    /* stp x29,x30,[sp,#-16]!; mov x29,sp; blr x3; ldp x29,x30,[sp],#16 */
    {EM_AARCH64, "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x60\x00\x3f\xd6\xfd\x7b\xc1\xa8", 16, 4, 16,
     FRAME_RECORD_SIZE},
};

/* Trampolines stay for the life of their process, so each address is read once. */
void trampoline_examine(const struct address_space *space, struct location *location)
{
    enum {
        LANDING_PAD = 4 /* endbr64 may come first */
    };
    uint8_t code[2 * TRAMPOLINE_SIZE_LIMIT];
    if (location->is_examined ||
        !memory_read_sparse(space->memory, location->address - TRAMPOLINE_SIZE_LIMIT, code,
                            sizeof code))
        return;
    location->is_examined = true;
    for (const struct trampoline *each = trampolines; each < trampolines + ARRAY_SIZE(trampolines);
         each++) {
        for (int at = -LANDING_PAD; each->machine == ELF_MACHINE && at < each->size; at++) {
            const uint8_t *start = code + TRAMPOLINE_SIZE_LIMIT - at;
            if (memcmp(start, each->code, each->size) != 0 ||
                (at < 0 && memcmp(start - LANDING_PAD, "\xf3\x0f\x1e\xfa", LANDING_PAD) != 0))
                continue;
            location->is_trampoline = true;
            location->step =
                at >= each->pushed_at && at < each->popped_at
                    ? step_make(STEP_FROM_SP, FRAME_RECORD_SIZE, STEP_WORD, each->fp_slot)
                    : step_make(STEP_FROM_SP, RETURN_SLOT, RETURN_SLOT, 0);
            return;
        }
    }
}

/* The mapping that the word at `slot` returns into, with the address inside the call; or NULL. */
static const struct mapping *read_return(const struct unwinder *unwinder, uint64_t slot,
                                         uint64_t *address)
{
    if (!snapshot_read(unwinder->snapshot, slot, address))
        return NULL;
    *address = detour_return_address(unwinder->space, code_address(*address)) - 1;
    return address_space_find(unwinder->space, *address);
}

/* The same for the frame record at FP. */
static const struct mapping *read_record(const struct unwinder *unwinder,
                                         const struct registers *registers, uint64_t *address)
{
    uint64_t fp = registers->value[REGISTER_FP];
    bool is_possible = (registers->known & REGISTER_BIT(REGISTER_FP)) &&
                       fp >= registers->value[REGISTER_SP] && fp % STEP_WORD == 0;
    return is_possible ? read_return(unwinder, fp + STEP_WORD, address) : NULL;
}

static enum call_kind call_at(const struct mapping *mapping, uint64_t address, uint64_t *target)
{
    /* No file shows the calls in generated code. */
    return mapping->module->is_anonymous
               ? CALL_INDIRECT
               : arch_call_before(&mapping->module->file, address + 1 - mapping->bias, target);
}

frame_step step_of_generated_code(const struct unwinder *unwinder, struct location *location,
                                  const struct registers *registers)
{
    trampoline_examine(unwinder->space, location);
    if (location->is_trampoline)
        return location->step;

    /* Executors leave FP alone, so it points to the record of _PyJIT_Entry, whose frame they share.
     */
    uint64_t address;
    const struct mapping *mapping = read_record(unwinder, registers, &address);
    return mapping ? location_get(mapping->module, address - mapping->bias)->jit_step : 0;
}

static uint64_t next_marker(struct unwinder *unwinder, uint64_t sp)
{
    const struct snapshot *snapshot = unwinder->snapshot;
    for (; unwinder->next_entry < snapshot->python_count; unwinder->next_entry++) {
        const struct python_entry *entry = &snapshot->python[unwinder->next_entry];
        if (entry->kind == PYTHON_MARKER && entry->value > sp)
            return entry->value;
    }
    return 0;
}

/* Whether returning to `location` through `slot` leads into the eval call that holds `marker`. */
static bool returns_to_marker(const struct unwinder *unwinder, const struct location *location,
                              uint64_t slot, uint64_t marker)
{
    if (!location->eval_frame_size)
        return false;
    uint64_t cfa = slot + RETURN_SLOT + location->eval_frame_size, address, target;
    const struct mapping *caller = read_return(unwinder, cfa - RETURN_SLOT, &address);
    if (!caller || call_at(caller, address, &target) == CALL_NONE)
        return false;
    if (location->in_eval)
        return marker < cfa;
    /* Handlers jump to each other, so whichever runs is right below the eval function. */
    const struct location *eval = location_get(caller->module, address - caller->bias);
    return eval->in_eval && eval->step && marker - cfa < location_frame_size(eval);
}

/*
 * Such frames are mostly never written, so a search would find calls that have long returned. But
 * the caller is known: it is the eval call that holds the next marker. Another compiler's code is
 * told apart by the library that has called it.
 */
bool leave_jit_code(struct unwinder *unwinder, struct registers *registers)
{
    uint64_t sp = registers->value[REGISTER_SP], marker = next_marker(unwinder, sp);
    uint64_t end = RECORD_ENDS_FRAME ? MIN(marker, sp + JIT_FRAME_LIMIT) : 0, address, target;
    struct registers caller = {.thread_pointer = registers->thread_pointer};
    bool has_library = false;
    for (uint64_t slot = sp; slot < end; slot += STEP_WORD) {
        const struct mapping *mapping = read_return(unwinder, slot, &address);
        if (!mapping || mapping->module->is_anonymous)
            continue;
        if (!python_binary_of(mapping->module)->eval) {
            has_library = has_library || call_at(mapping, address, &target) == CALL_INDIRECT;
            continue;
        }
        const struct location *eval = location_get(mapping->module, address - mapping->bias);
        if (!returns_to_marker(unwinder, eval, slot, marker))
            continue;
        if (caller.known || has_library)
            return false;
        caller.value[REGISTER_PC] = address + 1;
        caller.value[REGISTER_SP] = slot + RETURN_SLOT;
        caller.known = REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP);
        if (eval->rule.cfa_register == REGISTER_FP) {
            caller.value[REGISTER_FP] =
                slot + RETURN_SLOT + eval->eval_frame_size - (uint64_t)eval->rule.cfa_offset;
            caller.known |= REGISTER_BIT(REGISTER_FP);
        }
    }
    if (caller.known)
        *registers = caller;
    return caller.known;
}

/* If the code keeps no frame pointer, FP is a caller's, and its own return address comes first. */
static bool has_return_address(const struct unwinder *unwinder, uint64_t from, uint64_t to)
{
    for (uint64_t address, target; from < to; from += STEP_WORD) {
        const struct mapping *mapping = read_return(unwinder, from, &address);
        if (mapping && call_at(mapping, address, &target) != CALL_NONE)
            return true;
    }
    return false;
}

frame_step step_by_guess(const struct unwinder *unwinder, const struct location *location,
                         const struct registers *registers)
{
    uint64_t address, target = 0;
    const struct mapping *mapping = read_record(unwinder, registers, &address);
    if (!mapping || !RECORD_ENDS_FRAME)
        return 0;
    enum call_kind call = call_at(mapping, address, &target);
    frame_step step = step_make(STEP_FROM_FP, FRAME_RECORD_SIZE, STEP_WORD, FRAME_RECORD_SIZE);
    if (location->function &&
        arch_links_frame(&location->module->file, location->function, location->address))
        return step;
    if (call == CALL_NONE || (call == CALL_DIRECT && mapping->module != location->module))
        return 0;
    if (call == CALL_DIRECT && location->function)
        return target == location->function ? step : 0;
    uint64_t sp = registers->value[REGISTER_SP], fp = registers->value[REGISTER_FP];
    if (unwinder->stack->method == UNWIND_FP && !location->module->is_anonymous)
        return step;
    return fp - sp <= GUESSED_FRAME_LIMIT && !has_return_address(unwinder, sp, fp) ? step : 0;
}

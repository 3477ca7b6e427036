/* A module's machine code, and what a pass over all of it has shown about each byte. */
#pragma once

#include <elfutils/libdw.h>

#include "trace/native/binary.h"

enum code_mark {
    CODE_TARGET = 1 << 0, /* control may get here in another way than from the instruction before */
    CODE_LOOP = 1 << 1,   /* the same, from inside the function that it is in */
    CODE_SPARE = 1 << 2,  /* padding between functions that no patch has taken */
    CODE_READS_RETURN = 1 << 3, /* on the first byte of a function that reads its return address */
};

/* A zeroed one is empty. */
struct module_code {
    const struct native_binary *binary;
    Dwarf_CFI *unwind_tables; /* or NULL */
    uint64_t start, size;     /* from the first function to the end of the last */
    uint8_t *bytes, *marks;
};

/* Reads the code, but leaves it unmarked. False if that fails. */
bool module_code_load(struct module_code *code, const struct native_binary *binary);
void module_code_deinit(struct module_code *code);

static inline bool module_code_holds(const struct module_code *code, uint64_t address)
{
    return address - code->start < code->size;
}

static inline const uint8_t *module_code_at(const struct module_code *code, uint64_t address)
{
    return code->bytes + (address - code->start);
}

/* Both accept any address. */
static inline unsigned module_code_marks(const struct module_code *code, uint64_t address)
{
    return module_code_holds(code, address) ? code->marks[address - code->start] : 0;
}

static inline void module_code_mark(struct module_code *code, uint64_t address, unsigned marks)
{
    if (module_code_holds(code, address))
        code->marks[address - code->start] |= marks;
}

/* Why a function is left unpatched. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_TOO_SHORT,
    REFUSAL_JUMP_INSIDE,
    REFUSAL_IMMOVABLE,
    REFUSAL_NOT_CALLED,
    REFUSAL_READS_RETURN,
    REFUSAL_SWITCHES_STACKS,
    REFUSAL_CALLS_HOOKS,
    REFUSAL_COUNT,
};

/*
 * See agent/native/arch.h. A return address is in LR at a function's entry and at its return, and
 * no one place on the stack is its own. So a hook's slot is a copy, with the caller's SP after it.
 */
#pragma once

#include "abi/machine.h"
#include "abi/trace/patch_plan.h"

#define PATCH_REACH ((uintptr_t)(128 << 20) - 1)
#define DLSYM_VERSION "GLIBC_2.17"

/* aarch64_entry.S knows this layout. */
struct hook_registers {
    uint64_t value[19], flags;
    uintptr_t slot[2];
    uintptr_t *record; /* in mcount: the frame record of its caller */
};

abi_inline uintptr_t arch_call_key(const uintptr_t *slot)
{
    return slot[1] - sizeof *slot;
}

abi_inline uintptr_t arch_stack_arguments(const uintptr_t *slot)
{
    return slot[1];
}

/* As paciasp or pacibsp would at the function's entry. Without authentication they do nothing. */
abi_inline uintptr_t sign_return_address(uintptr_t address, uintptr_t sp, unsigned frame_base)
{
    register uintptr_t x17 __asm__("x17") = address, x16 __asm__("x16") = sp;
    if (frame_base & FRAME_SIGNED_A)
        __asm__("hint 8" : "+r"(x17) : "r"(x16)); /* pacia1716 */
    else if (frame_base & FRAME_SIGNED_B)
        __asm__("hint 10" : "+r"(x17) : "r"(x16)); /* pacib1716 */
    return x17;
}

/* The prologue has saved the return address by now. If signing it again gives another, hands off.
 */
abi_inline uintptr_t *arch_mcount_slot(struct hook_registers *registers, unsigned frame_base)
{
    if (!frame_base)
        return NULL;
    uintptr_t *slot = registers->slot, saved = registers->record[1];
    slot[0] = code_address(saved);
    slot[1] = (uintptr_t)registers->record + (frame_base & ~(unsigned)FRAME_SIGNED);
    return sign_return_address(slot[0], slot[1], frame_base) == saved ? slot : NULL;
}

abi_inline void arch_mcount_done(const struct hook_registers *registers, unsigned frame_base)
{
    registers->record[1] = sign_return_address(registers->slot[0], registers->slot[1], frame_base);
}

abi_inline uint32_t arch_move_jump(uint32_t jump, uint64_t by)
{
    enum {
        DISTANCE = (1 << 26) - 1 /* in instructions */
    };
    return (jump & ~(uint32_t)DISTANCE) | ((jump + (uint32_t)(by / sizeof jump)) & DISTANCE);
}

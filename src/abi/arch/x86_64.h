/* The registers of x86-64, in DWARF's numbering. */
#pragma once

#include "abi/types.h"

#define ARCH_NAME "x86-64"
#define ARCH_TRIPLET "x86_64-linux-gnu"
#define SYSCALL_ARGUMENT_REGISTERS                                                                 \
    REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_R10, REGISTER_R8, REGISTER_R9

enum {
    REGISTER_AX,
    REGISTER_DX,
    REGISTER_CX,
    REGISTER_BX,
    REGISTER_SI,
    REGISTER_DI,
    REGISTER_FP, /* rbp */
    REGISTER_SP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_COUNT,
    REGISTER_RETURN = REGISTER_PC, /* the unwind tables' column for the return address */
    GENERAL_REGISTER_COUNT = 16,
};

enum {
    ELF_MACHINE = 62, /* EM_X86_64 */
    TARGET_PAGE_SIZE = 4096,
    PAGE_SIZE_LIMIT = 4096,
    /* A function may use this much below SP, and an epilogue leaves saved registers there. */
    STACK_RED_ZONE = 128,
    /* A call pushes its return address, which so lies this far below the callee's CFA. */
    RETURN_SLOT = 8,
};

/* The address in a saved return address, which here holds nothing else. */
abi_inline uint64_t code_address(uint64_t saved)
{
    return saved;
}

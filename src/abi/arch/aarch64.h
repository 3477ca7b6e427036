/* The registers of AArch64, in DWARF's numbering. x0 to x30 are 0 to 30. */
#pragma once

#include "abi/types.h"

#define ARCH_NAME "AArch64"
#define ARCH_TRIPLET "aarch64-linux-gnu"
#define SYSCALL_ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5

enum {
    REGISTER_X0 = 0,
    REGISTER_X8 = 8, /* the number of a system call */
    REGISTER_FP = 29,
    REGISTER_LR,
    REGISTER_SP,
    REGISTER_PC,
    REGISTER_COUNT,
    REGISTER_RETURN = REGISTER_LR, /* the unwind tables' column for the return address */
    GENERAL_REGISTER_COUNT = 32,
};

enum {
    ELF_MACHINE = 183,       /* EM_AARCH64 */
    TARGET_PAGE_SIZE = 4096, /* the smallest that a kernel can be built for */
    PAGE_SIZE_LIMIT = 65536, /* and the largest */
    STACK_RED_ZONE = 0,
    RETURN_SLOT = 0, /* a call pushes nothing, and leaves its return address in LR */
};

/*
 * glibc's control block lies below the thread pointer, by a size that changes with each release.
 * But the kernel knows where a thread's list of robust mutexes is, and that has kept its place in
 * the block: after 24 words of header, a list node, the thread's id and one link.
 */
abi_inline uint64_t pthread_of_robust_list(uint64_t list)
{
    return list - 28 * sizeof(uint64_t);
}

#ifdef __aarch64__
/*
 * A saved return address without its authentication code. Which bits those are depends on the
 * kernel's address size, so the CPU is asked. One that cannot authenticate does nothing.
 */
abi_inline uint64_t code_address(uint64_t saved)
{
    register uint64_t link __asm__("x30") = saved;
    __asm__("hint 7" : "+r"(link)); /* xpaclri */
    return link;
}
#endif

/* See agent/sample/arch.h. */
#pragma once

#include "abi/machine.h"

static inline __attribute__((always_inline)) void arch_read_own_registers(struct registers *to)
{
    uint64_t *value = to->value;
    __asm__ volatile("mov %%rbx, 3*8(%0)\n mov %%rbp, 6*8(%0)\n mov %%rsp, 7*8(%0)\n"
                     "mov %%r12, 12*8(%0)\n mov %%r13, 13*8(%0)\n"
                     "mov %%r14, 14*8(%0)\n mov %%r15, 15*8(%0)\n"
                     "lea 0(%%rip), %%rax\n mov %%rax, 16*8(%0)"
                     :
                     : "r"(value)
                     : "rax", "memory");
    to->known = REGISTERS_ALL;
}

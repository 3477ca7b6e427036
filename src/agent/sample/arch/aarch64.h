/* See agent/sample/arch.h. */
#pragma once

#include "abi/machine.h"

static inline __attribute__((always_inline)) void arch_read_own_registers(struct registers *to)
{
    uint64_t *value = to->value;
    __asm__ volatile("stp x19, x20, [%0, 19*8]\n stp x21, x22, [%0, 21*8]\n"
                     "stp x23, x24, [%0, 23*8]\n stp x25, x26, [%0, 25*8]\n"
                     "stp x27, x28, [%0, 27*8]\n stp x29, x30, [%0, 29*8]\n"
                     "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 31*8]"
                     :
                     : "r"(value)
                     : "x16", "x17", "memory");
    to->known = REGISTERS_ALL;
}

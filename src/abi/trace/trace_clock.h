/* The clock of an agent's records. pyweft turns it into CLOCK_MONOTONIC. */
#pragma once

#include "abi/types.h"

abi_inline uint64_t trace_ticks(void)
{
#ifdef __aarch64__
    uint64_t ticks; /* without the barrier, a later reading may be taken first */
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return __builtin_ia32_rdtsc();
#endif
}

#include "agent/arch.h"

#include <cpuid.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    /* x87, SSE, AVX and the three parts of AVX-512, and where the last of them ends. */
    SAVED_COMPONENTS = 0xe7,
    SAVED_SIZE = 2688,
    HEADER_WORD = 64,
    HEADER_WORDS = 8,
};

static bool has_xsave(void)
{
    static int known; /* CPUID traps in a virtual machine, and takes microseconds */
    if (!known) {
        unsigned a, b, c, d;
        __cpuid(1, a, b, c, d);
        known = c & bit_OSXSAVE ? 1 : -1;
    }
    return known > 0;
}

void agent_call_out(void (*function)(void *context), void *context)
{
    _Alignas(64) volatile uint64_t area[SAVED_SIZE / sizeof(uint64_t)];
    for (size_t i = 0; i < HEADER_WORDS; i++)
        area[HEADER_WORD + i] = 0;
    bool is_extended = has_xsave();
    if (is_extended)
        __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(SAVED_COMPONENTS), "d"(0) : "memory");
    else
        __asm__ volatile("fxsave64 (%0)" : : "r"(area) : "memory");
    __asm__ volatile("emms"); /* a long double result is on the x87 stack, which must be empty */

    int saved_errno = errno;
    function(context);
    errno = saved_errno;

    if (is_extended)
        __asm__ volatile("xrstor64 (%0)" : : "r"(area), "a"(SAVED_COMPONENTS), "d"(0) : "memory");
    else
        __asm__ volatile("fxrstor64 (%0)" : : "r"(area) : "memory");
}

/* The signals that count as a crash, when they find no handler. */
#pragma once

#include "abi/types.h"

/* Bit 0 is signal 1. They are SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE and SIGSEGV. */
#define CRASH_SIGNALS (1 << 3 | 1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 10)
#define LAST_CRASH_SIGNAL 11

abi_inline bool is_crash_signal(int signal)
{
    return signal > 0 && signal <= LAST_CRASH_SIGNAL && (CRASH_SIGNALS >> (signal - 1) & 1);
}

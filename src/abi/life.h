/* Tells, with no system call, whether a thread of another process is still there. */
#pragma once

#include "abi/types.h"

/*
 * A robust, process-shared pthread mutex that one thread holds for life. The kernel marks its first
 * word when that thread ends, however it ends.
 */
struct life {
    _Alignas(64) uint32_t word;
    uint32_t rest[15];
};

abi_inline bool life_is_held(const struct life *life)
{
    enum {
        OWNER_MASK = 0x3fffffff /* FUTEX_TID_MASK */
    };
    return __atomic_load_n(&life->word, __ATOMIC_ACQUIRE) & OWNER_MASK;
}

#include "agent/native/thunks.h"

uint32_t thunk_index[THUNK_INDEX_SIZE];

static uint32_t last_thunk;

static uint32_t take_thunk(uintptr_t return_address)
{
    if (__atomic_load_n(&last_thunk, __ATOMIC_RELAXED) >= THUNK_COUNT - 1)
        return 0;
    uint32_t number = __atomic_add_fetch(&last_thunk, 1, __ATOMIC_RELAXED);
    if (number >= THUNK_COUNT)
        return 0;
    native_returns[number].return_address = return_address;
    return number;
}

/* The index is never more than half full, so a search ends. */
uintptr_t thunk_find_slowly(uintptr_t return_address)
{
    uint32_t taken = 0;
    for (size_t i = thunk_bucket(return_address);; i = (i + 1) % THUNK_INDEX_SIZE) {
        uint32_t number = __atomic_load_n(&thunk_index[i], __ATOMIC_ACQUIRE);
        if (!number) {
            taken = taken ? taken : take_thunk(return_address);
            if (!taken)
                return 0;
            if (__atomic_compare_exchange_n(&thunk_index[i], &number, taken, false,
                                            __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
                number = taken;
        }
        if (native_returns[number].return_address == return_address)
            return (uintptr_t)native_thunks + (size_t)number * THUNK_SIZE;
    }
}

/* Finds the thunk for a return address; see abi/trace/patch_thunks.h. Any thread may, at any
 * moment. */
#pragma once

#include "abi/trace/patch_thunks.h"
#include "agent/agent.h"

enum {
    THUNK_INDEX_SIZE = 2 * THUNK_COUNT
};

struct thunk_entry {
    _Alignas(THUNK_SIZE) uintptr_t return_address;
};

#pragma GCC visibility push(hidden)
extern const char native_thunks[];
extern struct thunk_entry native_returns[THUNK_COUNT];
extern uint32_t thunk_index[THUNK_INDEX_SIZE]; /* a hash table of the thunks' numbers */
#pragma GCC visibility pop

abi_inline bool is_thunk(uintptr_t address)
{
    return address - (uintptr_t)native_thunks < (uintptr_t)THUNK_COUNT * THUNK_SIZE;
}

abi_inline uintptr_t thunk_return_address(uintptr_t thunk)
{
    return native_returns[(thunk - (uintptr_t)native_thunks) / THUNK_SIZE].return_address;
}

/* Calls that lie close together share cache lines. */
abi_inline size_t thunk_bucket(uintptr_t return_address)
{
    return ((return_address >> 2) + (return_address >> 20) * 40503) % THUNK_INDEX_SIZE;
}

uintptr_t thunk_find_slowly(uintptr_t return_address);

/* 0 if all have been taken. */
abi_inline uintptr_t thunk_for(uintptr_t return_address)
{
    size_t number = __atomic_load_n(&thunk_index[thunk_bucket(return_address)], __ATOMIC_ACQUIRE);
    if (unlikely(!number || native_returns[number].return_address != return_address))
        return thunk_find_slowly(return_address);
    return (uintptr_t)native_thunks + number * THUNK_SIZE;
}

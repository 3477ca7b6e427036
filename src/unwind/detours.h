/*
 * Unwinding in a process that `pyweft trace` has patched. Its stacks hold the addresses of thunks
 * where return addresses were (abi/trace/patch_thunks.h), and its functions start in stubs
 * (abi/trace/patch_plan.h). Neither ever changes, so they are read from the process when first met.
 */
#pragma once

#include "abi/machine.h"
#include "target/address_space.h"

/* The return address that `address` stands for. It is its own if it is no thunk, or is unknown. */
uint64_t detour_return_address(const struct address_space *space, uint64_t address);

/* Moves registers that are in a thunk or a stub to where the program is. False if it cannot. */
bool detour_leave_thunk(const struct address_space *space, struct registers *registers);
bool detour_leave_stub(const struct address_space *space, struct registers *registers);

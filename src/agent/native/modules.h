/* The modules of this process, and their plans. */
#pragma once

#include "agent/native/apply.h"

/* Catches up with the loader: asks for the plans of new modules, and applies them. Uses libc. */
void native_modules_update(struct agent_thread *thread);

/* Takes out the plans of an earlier trace. */
void native_modules_forget(void);

/* NULL if no module is there. */
const struct native_module *native_module_at(uintptr_t address);

abi_inline const struct hooked_function **native_function_cache_entry(uintptr_t pc)
{
    return &native_function_cache[(pc >> 4) % FUNCTION_CACHE_SIZE];
}

const struct hooked_function *native_function_find_slowly(uintptr_t pc);

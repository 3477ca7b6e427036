/* What the entry points in arch/ call. `slot` is where a traced call's return address is kept. */
#pragma once

#include "agent/native/arch.h"

void native_on_patch(uintptr_t stub, uintptr_t *slot, const struct hook_registers *registers);

/* `pc` is in the traced function. `slot` is NULL if it has to be found from the registers. */
void native_on_mcount(uintptr_t pc, uintptr_t *slot, struct hook_registers *registers);

/* The slot holds the real return address again. `registers` is NULL if there is no result yet. */
void native_on_return(uintptr_t *slot, const struct hook_registers *registers);

/* Gives the real dlsym, dlopen or dlmopen, for `number` 0, 1 or 2. The first two are dlsym's. */
void *native_before_loader(void *handle, const char *name, uintptr_t *slot, unsigned number);

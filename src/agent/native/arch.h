/*
 * What the native hooks need of the architecture. The entry points are in arch/, in assembly.
 *
 * A hook is given a call's `slot`, a word that holds its return address, and may change that. Each
 * architecture's header defines:
 *
 * struct hook_registers   `value` has the general registers, by their numbers in DWARF.
 * arch_call_key           tells the open calls of a stack apart, and is lower for a deeper one.
 *                         Where calls push their return address, it is the slot's address.
 * arch_stack_arguments    is where the arguments on the stack begin.
 * arch_mcount_slot        is the slot of a function that has called mcount, or NULL.
 * arch_mcount_done        follows that, once the slot may have changed.
 * arch_move_jump          makes the 32 bits of a jump lead further by so many bytes.
 * PATCH_REACH             is how far a patch's jump, or a displaced instruction, can reach.
 * DLSYM_VERSION           is the oldest version of dlsym, which every glibc has.
 */
#pragma once

#include "abi/machine.h"
#include "abi/trace/patch_plan.h"

#ifdef __aarch64__
#include "agent/native/arch/aarch64.h"
#else
#include "agent/native/arch/x86_64.h"
#endif

/* What stubs call. */
void native_patch_entry(void);

/* Both read the live registers, which no hook changes. */
uint64_t arch_float_register(uint64_t number);
void arch_extended_register(uint64_t number, uint64_t words[2]);

/*
 * Makes a jump to `target` that can replace the empty function at `address`. False if that is not
 * empty, has no room, or is too far away.
 */
bool arch_replace_empty_function(uintptr_t address, uintptr_t target, struct patch_site *site);

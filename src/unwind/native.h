/* Unwinds the native stack of a snapshot. */
#pragma once

#include "target/address_space.h"
#include "unwind/location.h"
#include "unwind/native_stack.h"

void native_unwind(const struct address_space *space, const struct snapshot *snapshot,
                   struct native_stack *stack);

/* Whether they have the same frames, in the same places on the stack. */
bool native_stack_equal(const struct native_stack *a, const struct native_stack *b);

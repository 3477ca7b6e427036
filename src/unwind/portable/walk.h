/*
 * The two ways along a stack of any architecture. Sampling has an unwinder of its own, for the
 * host's alone, which reduces and caches its rules; these read the tables anew at each step.
 */
#pragma once

#include "unwind/native.h"
#include "unwind/portable/step.h"

/*
 * By the unwind tables. Code without any is left by its prologue or its frame pointer, and the
 * stack is then marked as inferred.
 */
void portable_unwind(struct portable_walk *walk, struct native_stack *stack);

/* A caller that the chain of frame pointers leads to. */
struct chain_link {
    uint64_t pc;
    uint64_t pointer; /* an address in the frame that it called */
};

typedef VECTOR(struct chain_link) chain_links;

/*
 * By frame pointers, as far as they stay on the stack, ascend and lead to code. Appends to `links`.
 * An innermost function that has yet to link its frame, or needs none, is left by its tables.
 */
void portable_follow_chain(struct portable_walk *walk, chain_links *links);

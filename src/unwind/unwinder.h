/* The state of one unwinding. native.c follows rules, and search.c does without. */
#pragma once

#include "target/address_space.h"
#include "unwind/location.h"
#include "unwind/native_stack.h"

struct unwinder {
    const struct address_space *space;
    const struct snapshot *snapshot;
    struct native_stack *stack;
    int search_depth;
    int attempts_left; /* callers that searches may still try */
    int attempts_given;
    uint64_t outermost_eval; /* its SP */
    size_t next_entry;       /* of the Python entries; the markers before it are further in */
    bool may_guess, has_guessed, has_searched;
};

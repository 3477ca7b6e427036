/* The names of bytecode instructions, with those that the interpreter specialises them into. */
#pragma once

#include "base/str.h"

struct opcode_names {
    struct str name; /* such as BINARY_OP_ADD_INT */
    struct str base; /* what the compiler wrote: BINARY_OP */
};

/* Both are empty if CPython 3.`minor` has no such instruction, or is older than 3.11. */
struct opcode_names opcode_names(unsigned minor, unsigned opcode);

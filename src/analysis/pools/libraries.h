/* What each stack of a capture says about thread pools: which libraries it is in, and for whom. */
#pragma once

#include "capture/read/reader.h"

/*
 * A bit for each library that some thread runs without Python. The interpreter and the C and C++
 * runtimes have none: every thread uses them, so they tie no two together.
 */
typedef uint64_t library_set;

enum stack_role {
    ROLE_STARTING, /* only the C runtime so far */
    ROLE_WORKER,   /* entered a library, and has no Python frame */
    ROLE_CALLER,   /* has a Python frame */
    ROLE_UNKNOWN,  /* in the interpreter with no Python frame, or some may be missing */
};

struct stack_libraries {
    library_set inside; /* those below the innermost Python frame, or all of a worker's */
    library_set hosts;  /* of a caller: those above its first Python frame, such as a server */
    stack_id line;      /* of a caller: the stack up to its innermost Python frame */
    uint8_t role;       /* enum stack_role */
    bool spins;         /* in a runtime whose workers stay busy for a while after a job */
};

/* An array by stack id, to free. NULL if no stack is a worker's. */
struct stack_libraries *find_stack_libraries(const struct capture *capture);

/*
 * Hooks on CPython's raw, mem and object domains. They wrap whatever is there, tracemalloc too, and
 * need neither the GIL nor a stopped world. Calls of these functions must not overlap.
 */
#pragma once

#include <stdbool.h>

/* Looks for the interpreter, unless it is known. It takes the loader's lock. */
void python_hooks_find(void);

enum python_state {
    PYTHON_ABSENT,
    PYTHON_STARTING, /* its initialization may still replace the allocators */
    PYTHON_HOOKED,
    PYTHON_FINALIZING,
};

/* This one may be called at any time. */
enum python_state python_hooks_state(void);

/* Whether there is a reason to call python_hooks_install now. So may this. */
bool python_hooks_need_care(void);

/* Installs them if the interpreter is ready, or puts them back if they have been dropped. */
void python_hooks_install(void);

/* A hook that another has wrapped meanwhile has to stay. */
void python_hooks_remove(void);

/*
 * CPython knows its own allocator by the function that allocates objects. This puts that one back,
 * or else the hook again. Frees are seen meanwhile.
 */
void python_hooks_hide(bool is_hidden);

/* Whether that is the interpreter's code, whose arenas are counted object by object. */
bool python_hooks_cover(const void *caller);

/*
 * Sends the calls of some functions to hooks, and back again. It changes no code: only the imports
 * of the loaded modules, and the exports of the defining one, to which later modules are bound.
 */
#pragma once

#include "agent/sample/module.h"

struct definition {
    const char *name;
    void *function;        /* NULL if no module defines it */
    uintptr_t start, size; /* of the module that does */
};

/* Completes each with the first definition in the loader's order. It takes the loader's lock. */
void definitions_find(struct definition *definitions, size_t count);

static inline bool definition_is_beside(const struct definition *definition, const void *address)
{
    return (uintptr_t)address - definition->start < definition->size;
}

/* A function whose hook is NULL stays as it is. It takes the loader's lock. */
void redirect(const struct definition *definitions, void *const *hooks, size_t count);

/* The same for one pointer of a module, under the loader's lock. */
void redirect_pointer(const struct module *module, uintptr_t *place, uintptr_t value);

/* Puts back what those have changed. Modules that were loaded since then keep calling the hooks. */
void redirect_undo(void);

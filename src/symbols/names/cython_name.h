/* From the C names that Cython 0.29 and 3 generate back to module.Class.function. */
#pragma once

#include "base/buffer.h"
#include "symbols/symbol_table.h"

/*
 * A module's generated names. Their mangling is ambiguous: in __pyx_pf_4fast_4load_data, "4load_"
 * is either a scope or a serial number and half a name. The module's other names decide.
 */
struct cython_names {
    char *module;
    VECTOR(char *) symbols;
};

/* `path` is the module's file. */
void cython_names_init(struct cython_names *names, const char *path,
                       const struct symbol_table *symbols);
void cython_names_deinit(struct cython_names *names);

/*
 * Replaces `name` with the Python name of the C function `symbol`. False if that is not the code of
 * a function in the source. One such function becomes up to four in C, each calling the next:
 * `wrapping` gets 3 for a type's slot, 2 for argument parsing, 1 for a def body, 0 for a cdef body.
 */
bool cython_demangle(const struct cython_names *names, const char *symbol, struct buffer *name,
                     unsigned *wrapping);

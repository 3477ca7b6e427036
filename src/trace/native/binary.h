/* The functions of a module's file, and the hooks that its compiler has put in them. */
#pragma once

#include "symbols/search/debug_search.h"
#include "symbols/symbol_table.h"
#include "target/module.h"

/* A stretch of code with an entry in a symbol table or in the unwind tables. */
struct native_function {
    uint64_t address;
    uint64_t size;      /* up to the next one, if nothing gives it */
    uint64_t limit;     /* where the next one starts, or its segment ends */
    const char *symbol; /* NULL if it has none */
    bool has_size;
    bool is_part; /* split off a function, which jumps to it */
};

struct native_binary {
    const struct elf_file *file;
    const char *path, *inner_path;
    struct root root; /* that `inner_path` is in */
    struct found_file separate, mini;
    struct symbol_table names;                /* all, unsorted: a function may have several */
    VECTOR(struct native_function) functions; /* ascending */
};

enum compiler_hook {
    HOOK_MCOUNT = 1 << 0,     /* -pg, with or without -mfentry */
    HOOK_INSTRUMENT = 1 << 1, /* -finstrument-functions */
    HOOK_NOPS = 1 << 2,       /* -fpatchable-function-entry */
};

/* A set of enum compiler_hook. Quick, unlike loading. */
unsigned native_binary_hooks(const struct elf_file *file);

/* `module` must outlive it. Debug files are not looked for if `search` is NULL. */
void native_binary_load(struct native_binary *binary, const struct module *module,
                        const struct debug_search *search);
void native_binary_deinit(struct native_binary *binary);

/* Whether it is start-up code from the toolchain, or the `main` that only calls Py_BytesMain. */
bool native_binary_is_glue(const struct native_binary *binary,
                           const struct native_function *function);

/* The function that starts at `address`, or NULL. */
struct native_function *native_binary_at(const struct native_binary *binary, uint64_t address);

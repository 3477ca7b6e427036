/* Why a function, or a whole module, is left unpatched. */
#pragma once

#include "trace/native/code.h"

/* As `info` shows it. */
const char *refusal_text(enum refusal refusal);

/* What speaks against redirecting its return, whatever its first instructions are. */
enum refusal refusal_of_function(const struct module_code *code,
                                 const struct native_function *function);

/* Whether it is known to unwind or switch stacks, which no kind of hook may get in the way of. */
bool function_switches_stacks(const struct native_function *function);

/* Whether CPython calls profiling and monitoring callbacks, and so pyweft's, through it. */
bool function_calls_python_hooks(const char *name);

/* Why none of its code may be patched, to follow its name; or NULL. */
const char *refusal_of_module(const struct elf_file *file, const char *path);

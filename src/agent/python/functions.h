/* Which function a code object or a C callable is. The id is 0 if its name could not be written. */
#pragma once

#include "agent/python/python.h"
#include "agent/python/table.h"

abi_inline uint64_t mix_key(const void *first, const void *second)
{
    uint64_t other = (uintptr_t)second;
    return (uintptr_t)first ^ (other << 29 | other >> 35);
}

/* With the name, in case its memory was given back with an interpreter's, without a word. */
abi_inline uint64_t code_key(const void *code)
{
    return mix_key(code, FIELD(void *, code, python.layout.code_name));
}

/* For each interpreter, before the rest: has it tell of the code objects that it frees. */
bool functions_start(void);

struct trace_function define_code(struct agent_thread *thread, void *code);

abi_inline struct trace_function function_of_code(struct agent_thread *thread, void *code)
{
    struct trace_function function = table_get(code_key(code));
    return likely(function.id) ? function : define_code(thread, code);
}

/* False if it is no C callable that is traced: a Python function or a class, say. `first` is its
 * first argument, or NULL if that is unknown. */
bool function_of_callable(struct agent_thread *thread, void *callable, void *first,
                          struct trace_function *function);

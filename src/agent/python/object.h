/* Reading Python objects without running any of the interpreter's code. */
#pragma once

#include "agent/python/python.h"

/* The start of a live str, in UTF-8 with surrogates like any other code point. Gives the size. */
size_t python_copy_string(const void *string, char *text, size_t capacity);

/*
 * A PyObject *, as its value or its type. It runs no code of the interpreter's and needs no GIL.
 * What is not a live object is shown as its address.
 */
void values_put_python_object(struct agent_values *values, uintptr_t address);

/* The same, and much faster, for an object that the thread keeps alive. */
void python_put_live_object(struct agent_values *values, const void *object);

/* The parameters of a frame that the thread is running, in the order of their names. */
void python_put_arguments(struct agent_values *values, const void *frame);

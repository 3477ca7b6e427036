/* The functions that pybind11 and nanobind make, which do not name themselves as others do. */
#pragma once

#include "agent/python/python.h"

/* These need the GIL, call the interpreter, and leave no exception set. */

/* The class that has this built-in function as a method, if pybind11 made it; or NULL. Borrowed. */
void *pybind11_class_of(const void *builtin);

/* A function, a method or a bound method. */
bool is_nanobind_function(const void *type);

/* The function that a bound method calls, or else `callable` itself. Borrowed. */
void *nanobind_function_of(void *callable);

/* From now on, an object of this type takes its address out of the table when it is freed. */
bool nanobind_hook_dealloc(void *type);

/* Calls `visit` for each type of which is_nanobind_function holds. */
void nanobind_visit_types(void (*visit)(void *type));

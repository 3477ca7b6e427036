/*
 * Before 3.12 the interpreter tells a profile function of built-in functions only, which those of
 * nanobind are not. So their types are made to call them through the agent.
 */
#pragma once

#include <stdbool.h>

/* Whether this trace, on this version, needs that. */
bool nanobind_calls_are_wanted(void);

/* Hooks the types that exist now; call it when an extension has been loaded. Needs the GIL. */
void nanobind_calls_hook(void);

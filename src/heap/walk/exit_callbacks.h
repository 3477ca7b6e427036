/* What atexit keeps from 3.10 to 3.13, in C structures that the interpreter's state leads to. */
#pragma once

#include "heap/walk/state.h"

/* Adds edges to each callback's function and arguments. */
void read_exit_callbacks(struct walk *walk, uint64_t interpreter);

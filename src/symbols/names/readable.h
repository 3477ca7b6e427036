/* Names that mypyc, Fortran, OpenMP and Numba make up, turned back into those of the source. */
#pragma once

#include "base/buffer.h"

/*
 * CPyDef_nodes___Var___accept is nodes.Var.accept, and __grid_MOD_step is grid::step. `symbol` is
 * demangled already. If it is such a name, this replaces `name`, and says whether the function only
 * wraps another that gets the same name.
 */
bool readable_name(const char *symbol, struct buffer *name, bool *is_wrapper);

/* C++ and Rust names, through libiberty. */
#pragma once

#include "base/buffer.h"

/*
 * Replaces `name` with what a programmer calls `symbol`: demangled, and without parameters, ABI
 * tags, Rust's hash, a version or a compiler's suffix. Returns whether it was mangled.
 */
bool demangle(const char *symbol, struct buffer *name);

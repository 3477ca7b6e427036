/*
 * Who a Python file belongs to, where its path does not say. Only the recorder can tell, from the
 * files around it in the target's root.
 */
#pragma once

#include "base/files/root.h"
#include "base/str.h"

/*
 * Whether `top`, a module or a top-level package in `directory`, is of the standard library, as in
 * a build tree of CPython, or was put there by an installer, as with `pip install --target`.
 */
bool origin_is_installed(struct root root, const char *directory, const char *top);

/* The module that a console script starts, as a part of its `text`. Empty for any other file. */
struct str origin_entry_module(const char *path, struct str text);

/*
 * Shortens the name of a C++ or Rust function whose template arguments fill a screen:
 *
 *     c10::function_ref<void (char**, ...)>::callback_fn<at::Loop<at::add_kernel(...)::{lambda...
 *     c10::function_ref<...>::callback_fn<...at::add_kernel...>
 *
 * What stays of the arguments is the function that a lambda among them was written in, since that
 * is the code which runs there.
 */
#pragma once

#include "base/buffer.h"

/* Appends the short form. False, with nothing appended, if `name` is short enough. */
bool shorten_name(struct str name, struct buffer *out);

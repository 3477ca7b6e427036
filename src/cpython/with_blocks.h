/* The `with` statements that a frame is inside. */
#pragma once

#include "cpython/object.h"

/*
 * Whether the frame at `frame`, which stands at `position` in its bytecode, is in the body of a
 * `with` on `object`, whose type is written in C.
 */
bool frame_is_inside_with(const struct objects *objects, uint64_t frame, int32_t position,
                          uint64_t object);

/* Whether the frame's code uses an attribute or a global of that name. */
bool frame_uses_name(const struct objects *objects, uint64_t frame, const char *name);

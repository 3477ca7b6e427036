/* How much of each Python function's time CPython's JIT code ran. */
#pragma once

#include "analysis/totals/breakdown.h"

/* Such a frame is named after the Python frame above it, and has that one's file. */
static inline bool frame_is_cpythons_jit(const struct capture_frame *frame)
{
    return frame->kind == FRAME_JIT && !frame->module && frame->file;
}

/*
 * Like breakdown_init by function, and if any of the view's samples are in JIT code, also fills in
 * `own_ns` and `jit_ns` of the Python functions, and the same for their JIT frames.
 */
void breakdown_init_with_jit(struct breakdown *breakdown, struct profile *profile);

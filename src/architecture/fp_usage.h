/* Whether a function keeps the chain of frame pointers whole. */
#pragma once

#include "architecture/tables.h"

enum fp_usage {
    FP_UNKNOWN,    /* it has no unwind tables, and no prologue that can be read */
    FP_FRAMELESS,  /* it leaves the chain alone and calls nothing, or it has no caller */
    FP_KEEPS,      /* in one of the architecture's layouts */
    FP_OMITS,      /* so a walk loses its caller, or more */
    FP_UNWALKABLE, /* a frame pointer at no fixed distance from the link, as in gcc's Thumb */
    FP_USAGE_COUNT,
};

/* `range` may be NULL. For FP_KEEPS, `layout` gets which one. */
enum fp_usage fp_usage_of(const struct frame_tables *tables, const struct function_range *range,
                          const struct frame_layout **layout);

/* Leaves a function that has no unwind tables by what its prologue did. See
 * architecture/prologue.h.
 */
#pragma once

#include "unwind/portable/step.h"

/* `place` must have tables. STEP_DONE only if the result is an address that follows a call. */
enum step_result step_by_prologue(struct portable_walk *walk, const struct portable_place *place);

/* A dict is read before it is known to be an object's __dict__, whose keys are attribute names. */
#pragma once

#include "heap/walk/state.h"

/* Labels the values of such dicts anew, those of a threading.local too, once all edges are there.
 */
void name_attributes(struct walk *walk);

/* Tells a deadlock from contention, by the recorder's sightings of who holds a lock. */
#pragma once

#include "analysis/view.h"

/* Whether some threads were last seen each waiting, without a break, behind the next. */
bool ends_in_deadlock(const struct view *view);

/* Exact hits and time by line, from a trace that has line marks. */
#pragma once

#include "analysis/totals/breakdown.h"

/*
 * Initialises `breakdown` with an entry a line, whose calls are its hits, and no tree. A hit lasts
 * until its call's next line or end. Time in calls that run no line is the calling line's own.
 */
void breakdown_init_traced_lines(struct breakdown *breakdown, struct view *view);

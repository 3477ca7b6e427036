/* Memory over time, for viewers that draw it: the capture's counters, and the live allocations. */
#pragma once

#include "analysis/view.h"

#define CURVE_LIVE "live_allocations"

struct curve_point {
    process_id process;
    const char *name, *unit; /* not escaped */
    uint64_t time_ns, level;
    bool begins_curve;
};

typedef VECTOR(struct curve_point) curve_points;

/* Fills an empty list for the view's processes and time: curve by curve, and each in time order. */
void curves_find(const struct view *view, curve_points *points);

/* The sentences on resident memory that close a recording, and open `report --memory`. */
#pragma once

#include "analysis/memory/footprint.h"
#include "report/printer.h"

/* The peak, any growth, and how near the cgroup came to its limit. Nothing without counters. */
void print_footprint(struct printer *printer, const struct view *view,
                     const struct footprint *footprint);

/* The same, and where to look next. `operand` names the capture, after a space; or is "". */
void print_memory_summary(struct printer *printer, const struct view *view, const char *operand);

/* Tells which modules lack symbols, how much time that hides, and the cure. */
#pragma once

#include "analysis/view.h"
#include "base/text/json.h"
#include "report/printer.h"

/*
 * A line for each of the few that matter most or, with `all`, for each that hides any time.
 * Returns how many.
 */
size_t print_missing_symbols(struct printer *printer, const struct view *view, bool all);

/* The same for the default view of a capture. */
size_t print_capture_missing_symbols(struct printer *printer, const struct capture *capture,
                                     bool all);

/* The key "missing_symbols": every such module, with its time in the default view. */
void json_missing_symbols(struct json *json, const struct capture *capture);

/* The table of a trace's coroutines, from start to finish. Without any, these write nothing. */
#pragma once

#include "analysis/totals/profile.h"
#include "base/text/json.h"
#include "report/printer.h"

/* The summary's has only the user's own, and an empty line after it. A report's has that before it.
 */
void print_coroutines(struct printer *printer, const struct profile *profile, size_t limit,
                      bool is_summary);

/* The member "coroutines". */
void json_coroutines(struct json *json, const struct profile *profile);

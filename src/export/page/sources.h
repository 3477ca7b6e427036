/* The source text that a page carries. */
#pragma once

#include "analysis/sites.h"
#include "base/text/json.h"

struct source_counts {
    size_t shown;
    size_t too_large;
    size_t forbidden; /* to a user that the target ran as */
};

/*
 * Writes the list "sources". Of each file it holds the functions that have time, and of other code
 * only the lines that do. The rest, where settings and keys are, is left as empty lines.
 */
struct source_counts page_put_sources(struct json *json, const struct site_table *sites,
                                      const uint64_t *site_ns, bool is_trace);

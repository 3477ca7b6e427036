/* The tables of a report, as JSON. Each writes one whole object. */
#pragma once

#include "report/tables.h"

/* `key` names the list. */
void report_flat_json(struct stream *out, const struct profile *profile, const char *key,
                      const struct entry *entries, size_t count);

/* A flat list in preorder with depths, since no parser takes thousands of nested levels. */
void report_tree_json(struct stream *out, const struct profile *profile,
                      const struct tree_part *part, size_t limit);

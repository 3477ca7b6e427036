/* explain --json. */
#pragma once

#include "analysis/explain/explanation.h"

/* Writes it as an object, with at most `limit` lines in each list. */
void json_explanation(struct json *json, const char *key, const struct explanation *explanation,
                      size_t limit);

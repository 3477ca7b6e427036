/* What a page says of each process: where it ran, and its resident size over time. */
#pragma once

#include "analysis/view.h"
#include "base/text/json.h"

/* Writes the list "processes", which the capture's process ids index. */
void page_put_processes(struct json *json, const struct view *view);

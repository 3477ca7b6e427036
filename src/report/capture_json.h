/* Members that the JSON of several commands has. */
#pragma once

#include "analysis/view_options.h"
#include "base/text/json.h"
#include "capture/read/reader.h"

/* "lost", cause to count, and "notes". */
void json_caveats(struct json *json, const struct capture *capture);

/* "pid", "parent_pid", "python_version", "command" and "argv". */
void json_process_members(struct json *json, const struct capture *capture,
                          const struct view_options *options, process_id id);

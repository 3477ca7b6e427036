/* The stack of a crash, in words and in JSON. */
#pragma once

#include "analysis/view_options.h"
#include "base/text/json.h"
#include "report/printer.h"

/* A few indented lines, from the function that crashed out to the user's own line. */
void print_crash(struct printer *printer, const struct capture *capture,
                 const struct view_options *options, thread_id thread, stack_id stack);

/* The member "crash", with "tid" and all its "frames", root first. */
void json_crash(struct json *json, const struct capture *capture, thread_id thread, stack_id stack);

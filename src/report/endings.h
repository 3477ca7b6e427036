/* How the processes of a capture ended, in words and in JSON. */
#pragma once

#include "analysis/process_ends.h"
#include "base/text/json.h"
#include "report/printer.h"

/* "exit_status" or "signal", "out_of_memory" and "crash"; nothing if the end is unknown. */
void json_process_end(struct json *json, const struct capture *capture,
                      const struct process_end *end);

/* Names the first few processes that crashed, were killed or failed, and says where they crashed.
 */
void print_failures(struct printer *printer, const struct capture *capture,
                    const struct view_options *options);

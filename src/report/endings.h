/* How the processes of a capture ended, from its "exit" and "crash" events. */
#pragma once

#include "analysis/view_options.h"
#include "base/text/json.h"
#include "report/printer.h"

struct process_end {
    bool is_known, is_out_of_memory, is_estimated;
    int exit_status;
    string_id signal; /* or 0 if it exited */
    uint64_t time_ns;
    thread_id crash_thread; /* or 0 */
    stack_id crash_stack;
};

/* By process id. The caller frees it. */
struct process_end *read_process_ends(const struct capture *capture);

/* "exit_status" or "signal", "out_of_memory" and "crash"; nothing if the end is unknown. */
void json_process_end(struct json *json, const struct capture *capture,
                      const struct process_end *end);

/* Names the first few processes that crashed, were killed or failed, and says where they crashed.
 */
void print_failures(struct printer *printer, const struct capture *capture,
                    const struct view_options *options);

#include "report/endings.h"

#include "base/cleanup.h"
#include "report/crash.h"

void json_process_end(struct json *json, const struct capture *capture,
                      const struct process_end *end)
{
    if (end->signal)
        json_str(json, "signal", capture_string(capture, end->signal));
    else if (end->is_known)
        json_int(json, "exit_status", end->exit_status);
    if (end->is_out_of_memory)
        json_string(json, "out_of_memory", end->is_estimated ? "likely" : "certain");
    if (end->crash_thread)
        json_crash(json, capture, end->crash_thread, end->crash_stack);
}

static void print_failure(struct printer *printer, const struct capture *capture,
                          const struct view_options *options, const struct failure *failure)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_failure(capture, options, failure, &text);
    print_text_line(printer, STYLE_WARNING, buffer_str(&text), 0);
    if (failure->end.crash_thread)
        print_crash(printer, capture, options, failure->end.crash_thread, failure->end.crash_stack);
}

void print_failures(struct printer *printer, const struct capture *capture,
                    const struct view_options *options)
{
    struct failures failures = find_failures(capture);
    for (size_t i = 0; i < failures.count; i++)
        print_failure(printer, capture, options, &failures.first[i]);
    cleanup(buffer_deinit) struct buffer rest = {0};
    if (describe_other_failures(&failures, &rest))
        print_line(printer, STYLE_WARNING, "%s", buffer_str(&rest).data);
}

/* The reports on one topic each: --gil, --gc, --tasks and --memory; and what they share. */
#pragma once

#include "analysis/topics/bottleneck.h"
#include "analysis/topics/rows.h"
#include "base/text/json.h"
#include "report/printer.h"

struct topic_report {
    struct view *view;
    struct printer *printer;
    struct json *json; /* inside the top object; NULL for text */
    size_t limit;      /* of the rows of each table */
    bool is_limit_given;
    uint64_t stall_ns;
};

typedef void topic_printer(const struct topic_report *report);
topic_printer report_gil, report_gc, report_tasks, report_memory;
topic_printer report_waits, report_locks;
topic_printer report_by_span;
topic_printer report_opcodes;
topic_printer report_by_rank, report_by_host, report_by_process, report_by_cgroup;
topic_printer report_by_module, report_by_package, report_by_thread;

/* Prints the report to standard output. `report` needs only its last three members. */
struct error *report_topic(const struct capture *capture, const struct view_options *options,
                           topic_printer *topic, bool as_json, struct topic_report report)
    must_check;

/* One line on what dominated a recording. `path` is an operand for the command that it suggests. */
void print_bottleneck(struct printer *printer, const struct view *view,
                      const struct bottleneck *found, const char *path);

/* One line, if an event loop was stalled. */
void print_stalls(struct printer *printer, const struct view *view, const char *path_argument);

/* Says how many of `count` rows the limit has left out, if any. */
void print_left_out(const struct topic_report *report, size_t count);

/* " 12.3%  45.6 ms  ". Returns the columns. */
size_t print_share(struct printer *printer, uint64_t ns, uint64_t all_ns);

/* An empty line, and the heading of a table whose rows start so. */
void print_share_heading(struct printer *printer, const char *share, const char *rest);

size_t print_thread(const struct topic_report *report, thread_id id);

/*
 * Prints a stack from the inside out, as far as it fits on the rest of the line, and ends that.
 * It shows the Python frames, or all if there are none. With `native`, it starts with the native
 * function that the innermost Python frame was in.
 */
void print_place(const struct topic_report *report, stack_id stack, bool native, size_t used);

/* "pid", "tid" and "thread". */
void json_thread(const struct topic_report *report, thread_id id);

/* "name", "file" and "line" of `site` unless that is 0, and the stack's "frames". */
void json_site(const struct topic_report *report, site_id site, stack_id stack);

/* The same for the innermost Python frame. */
void json_place(const struct topic_report *report, stack_id stack);

void json_frames(const struct topic_report *report, const char *key, stack_id stack);

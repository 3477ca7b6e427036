#include "analysis/topics/tasks.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/topic.h"

enum {
    DETAIL_INDENT = 12
};

enum table {
    TABLE_STALLS,
    TABLE_RUNNING,
    TABLE_SUSPENDED,
};

static struct str name_of(const struct topic_report *report, const struct row *row, int which)
{
    return capture_string(report->view->capture, row->names[which]);
}

static void json_table(const struct topic_report *report, const char *key, const struct rows *rows,
                       enum table table)
{
    struct json *json = report->json;
    json_begin_array(json, key);
    for (size_t i = 0; i < MIN(rows->rows.size, report->limit); i++) {
        const struct row *row = &rows->rows.data[i];
        json_begin_object(json, NULL);
        json_known_str(json, "task", name_of(report, row, TASK_NAME));
        json_uint(json, "tasks", row->sums[TASK_COUNT]);
        json_known_str(json, "function", name_of(report, row, TASK_FUNCTION));
        json_uint(json, "total_ns", row->ns);
        if (table != TABLE_SUSPENDED) {
            json_uint(json, "cpu_ns", row->sums[TASK_CPU_NS]);
            json_uint(json, "longest_ns", row->longest_ns);
        }
        if (table == TABLE_STALLS)
            json_uint(json, "count", row->count);
        json_thread(report, row->thread);
        json_place(report, row->stack);
        struct str chain = name_of(report, row, TASK_AWAITED_BY);
        if (chain.size) {
            json_begin_array(json, "awaited_by");
            while (chain.size)
                json_str(json, NULL, str_next_piece(&chain, '\n'));
            json_end_array(json);
        }
        if (row->other_stack)
            json_frames(report, "await_frames", row->other_stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static void print_task(const struct topic_report *report, const struct row *row)
{
    struct printer *printer = report->printer;
    struct str name = name_of(report, row, TASK_NAME),
               function = name_of(report, row, TASK_FUNCTION);
    print_text(printer, STYLE_BOLD, name.size ? name : function, printer_room(printer, 50));
    if (row->sums[TASK_COUNT] > 1)
        print_format(printer, STYLE_PLAIN, " and %s more",
                     format_count(row->sums[TASK_COUNT] - 1).text);
    if (!name.size)
        print_format(printer, STYLE_DIM, " (a callback, or a task whose name was not found)");
    else if (function.size && !str_equal(name, function))
        print_format(printer, STYLE_DIM, " (%s)", function.data);
}

static void print_details(const struct topic_report *report, const struct row *row)
{
    struct printer *printer = report->printer;
    print_place(report, row->stack, true,
                print_format(printer, STYLE_DIM, "%*sin ", DETAIL_INDENT, ""));
    struct str chain = name_of(report, row, TASK_AWAITED_BY);
    if (!chain.size)
        return;
    size_t used = print_format(printer, STYLE_DIM, "%*sawaited by ", DETAIL_INDENT, "");
    while (chain.size) {
        used += print_text(printer, STYLE_PLAIN, str_next_piece(&chain, '\n'),
                           printer_room(printer, used));
        used += print_format(printer, STYLE_DIM, "%s",
                             chain.size         ? " < "
                             : row->other_stack ? " in "
                                                : "");
    }
    if (row->other_stack)
        print_place(report, row->other_stack, false, used);
    else
        print_newline(printer);
}

static void print_table(const struct topic_report *report, const struct rows *rows,
                        enum table table)
{
    static const char *const headings[] = {
        [TABLE_STALLS] = "   STALLED  TASK",
        [TABLE_RUNNING] = "       RAN  RUNNING TASK",
        [TABLE_SUSPENDED] = "    WAITED  SUSPENDED TASK",
    };
    struct printer *printer = report->printer;
    if (!rows->rows.size)
        return;
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%s", headings[table]);
    for (size_t i = 0; i < MIN(rows->rows.size, report->limit); i++) {
        const struct row *row = &rows->rows.data[i];
        uint64_t cpu_ns = row->sums[TASK_CPU_NS];
        print_format(printer, STYLE_PLAIN, "%10s  ", format_duration(row->ns).text);
        print_task(report, row);
        if (table == TABLE_STALLS && row->count == 1) {
            print_format(printer, STYLE_PLAIN, " blocked the loop once");
        } else if (table == TABLE_STALLS) {
            print_format(printer, STYLE_PLAIN, " blocked the loop for %s, %s times (at most %s)",
                         format_duration(row->ns / row->count).text, format_count(row->count).text,
                         format_duration(row->longest_ns).text);
        }
        if (table != TABLE_SUSPENDED)
            print_format(printer, STYLE_DIM, ", %.0f%% of it on a CPU",
                         percent(MIN(cpu_ns, row->ns), row->ns));
        print_newline(printer);
        print_details(report, row);
    }
    print_left_out(report, rows->rows.size);
}

static bool has_python_from_3_14(const struct capture *capture)
{
    for (process_id id = 1; id < capture->processes.size; id++) {
        const char *version =
            capture_string(capture, capture->processes.data[id].python_version).data;
        if (starts_with(version, "3.") && strtol(version + 2, NULL, 10) >= 14)
            return true;
    }
    return false;
}

static void show_text(const struct topic_report *report, const struct task_analysis *tasks)
{
    struct printer *printer = report->printer;
    struct quantity least = format_duration(report->stall_ns);
    if (!tasks->running.rows.size && !tasks->suspended.rows.size) {
        print_line(printer, STYLE_PLAIN, "No asyncio task was seen%s",
                   report->view->capture->session.period_ns ? ""
                                                            : "; give 'pyweft trace' --sample");
        return;
    }
    if (tasks->stall_count) {
        print_line(
            printer, STYLE_PLAIN, "The event loop was stalled for %s or more %s %s, for %s in all",
            least.text, format_count(tasks->stall_count).text,
            plural(tasks->stall_count, "time", "times"), format_duration(tasks->stalled_ns).text);
    } else {
        print_line(printer, STYLE_PLAIN,
                   "The event loop was never stalled for %s; --stall sets that", least.text);
    }
    if (!has_python_from_3_14(report->view->capture))
        print_line(printer, STYLE_DIM, "Who awaits a task is known from Python 3.14");
    print_table(report, &tasks->stalls, TABLE_STALLS);
    print_table(report, &tasks->running, TABLE_RUNNING);
    print_table(report, &tasks->suspended, TABLE_SUSPENDED);
    if (report->view->is_in_span)
        print_line(printer, STYLE_DIM,
                   "What the tasks of these spans awaited is in report --waits");
}

void report_tasks(const struct topic_report *report)
{
    cleanup(task_analysis_deinit) struct task_analysis tasks = {0};
    task_analysis_init(&tasks, report->view, report->stall_ns);
    if (!report->json) {
        show_text(report, &tasks);
        return;
    }
    json_uint(report->json, "stall_threshold_ns", report->stall_ns);
    json_table(report, "stalls", &tasks.stalls, TABLE_STALLS);
    json_table(report, "running", &tasks.running, TABLE_RUNNING);
    json_table(report, "suspended", &tasks.suspended, TABLE_SUSPENDED);
}

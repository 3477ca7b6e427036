#include "analysis/topics/gil.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/lines.h"

static void json_holders(const struct topic_report *report, const struct row *first, size_t count)
{
    json_begin_array(report->json, "holders");
    for (size_t i = 0; i < MIN(count, report->limit); i++) {
        json_begin_object(report->json, NULL);
        json_uint(report->json, "wait_ns", first[i].ns);
        json_thread(report, first[i].thread);
        json_place(report, first[i].stack);
        json_end_object(report->json);
    }
    json_end_array(report->json);
}

static void json_line(const struct topic_report *report, const struct gil_analysis *gil,
                      const struct row *line)
{
    struct json *json = report->json;
    const struct row *rows;
    json_begin_object(json, NULL);
    json_uint(json, "wait_ns", line->ns);
    json_place(report, line->stack);
    json_waiting_threads(report, &gil->line_threads, line->key.parts[0]);
    size_t count = rows_group(&gil->blames, line->key.parts[0], &rows);
    json_holders(report, rows, count);
    json_end_object(json);
}

static void show_json(const struct topic_report *report, const struct gil_analysis *gil)
{
    struct json *json = report->json;
    json_string(json, "waits_for", gil->stops_world ? "stop_the_world" : "gil");
    json_uint(json, "wait_ns", gil->wait_ns);
    json_uint(json, "held_ns", gil->held_ns);
    if (gil->stops_world) {
        json_uint(json, "pauses", gil->pauses);
        json_uint(json, "pause_ns", gil->pause_ns);
        json_uint(json, "longest_pause_ns", gil->longest_pause_ns);
    }
    json_begin_array(json, "threads");
    for (size_t i = 0; i < MIN(gil->threads.size, report->limit); i++) {
        const struct gil_thread *thread = &gil->threads.data[i];
        json_begin_object(json, NULL);
        json_thread(report, thread->id);
        json_uint(json, "wait_ns", thread->wait_ns);
        json_uint(json, "held_ns", thread->held_ns);
        json_uint(json, "total_ns", thread->life_ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_holders(report, gil->holders.rows.data, gil->holders.rows.size);
    json_begin_array(json, "lines");
    for (size_t i = 0; i < MIN(gil->lines.rows.size, report->limit); i++)
        json_line(report, gil, &gil->lines.rows.data[i]);
    json_end_array(json);
}

static void print_threads(const struct topic_report *report, const struct gil_analysis *gil)
{
    struct printer *printer = report->printer;
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%15s  %15s  THREAD (SHARES OF ITS OWN TIME)", "WAITED",
               gil->stops_world ? "ATTACHED" : "HELD");
    for (size_t i = 0; i < MIN(gil->threads.size, report->limit); i++) {
        const struct gil_thread *thread = &gil->threads.data[i];
        print_share(printer, thread->wait_ns, thread->life_ns);
        print_share(printer, thread->held_ns, thread->life_ns);
        print_thread(report, thread->id);
        print_newline(printer);
    }
    print_left_out(report, gil->threads.size);
}

static void print_holders(const struct topic_report *report, const struct gil_analysis *gil)
{
    struct printer *printer = report->printer;
    print_share_heading(printer, "KEPT WAITING",
                        gil->stops_world ? "WHO STOPPED THE WORLD" : "WHO HELD THE GIL");
    uint64_t unknown_ns = gil->wait_ns;
    for (size_t i = 0; i < gil->holders.rows.size; i++) {
        const struct row *holder = &gil->holders.rows.data[i];
        unknown_ns -= holder->ns;
        if (i >= report->limit)
            continue;
        size_t used = print_share(printer, holder->ns, gil->wait_ns);
        used += print_thread(report, holder->thread);
        print_place(report, holder->stack, true, used + print_format(printer, STYLE_PLAIN, ": "));
    }
    print_left_out(report, gil->holders.rows.size);
    if (unknown_ns) {
        print_share(printer, unknown_ns, gil->wait_ns);
        print_line(printer, STYLE_DIM, "[no holder was sampled then]");
    }
}

static void print_waiting_line(const struct topic_report *report, const struct gil_analysis *gil,
                               const struct row *line)
{
    struct printer *printer = report->printer;
    const struct row *rows;
    size_t threads = rows_group(&gil->line_threads, line->key.parts[0], &rows);
    size_t used = print_share(printer, line->ns, gil->wait_ns);
    used += threads == 1 ? print_thread(report, line->thread)
                         : print_format(printer, STYLE_PLAIN, "%zu threads", threads);
    print_place(report, line->stack, false, used + print_format(printer, STYLE_PLAIN, ": "));

    size_t count = rows_group(&gil->blames, line->key.parts[0], &rows);
    for (size_t i = 0; i < count_parts(rows, count, line->ns); i++)
        print_place(report, rows[i].stack, true,
                    print_part(printer, rows[i].ns, line->ns, "behind"));
}

static void show_text(const struct topic_report *report, const struct gil_analysis *gil)
{
    struct printer *printer = report->printer;
    if (!gil->stops_world) {
        print_line(printer, STYLE_PLAIN, "Threads waited %s for the GIL, and held it for %s",
                   format_duration(gil->wait_ns).text, format_duration(gil->held_ns).text);
    } else if (!gil->pauses) {
        print_line(printer, STYLE_PLAIN,
                   "There is no GIL, and threads waited %s for a stopped world",
                   format_duration(gil->wait_ns).text);
    } else {
        print_line(printer, STYLE_PLAIN,
                   "There is no GIL. Threads waited %s in %s stop-the-world %s of %s in all, the "
                   "longest %s",
                   format_duration(gil->wait_ns).text, format_count(gil->pauses).text,
                   plural(gil->pauses, "pause", "pauses"), format_duration(gil->pause_ns).text,
                   format_duration(gil->longest_pause_ns).text);
    }
    if (!gil->wait_ns)
        return;
    print_holders(report, gil);
    print_threads(report, gil);
    print_share_heading(printer, "WAITED", "LINE, AND WHOM IT WAITED BEHIND");
    for (size_t i = 0; i < MIN(gil->lines.rows.size, report->limit); i++)
        print_waiting_line(report, gil, &gil->lines.rows.data[i]);
    print_left_out(report, gil->lines.rows.size);
}

void report_gil(const struct topic_report *report)
{
    cleanup(gil_analysis_deinit) struct gil_analysis gil = {0};
    gil_analysis_init(&gil, report->view);
    if (!gil.samples)
        tell_of_no_samples(report);
    if (report->json)
        show_json(report, &gil);
    else if (gil.samples)
        show_text(report, &gil);
}

#include "report/topics/lines.h"

#include "analysis/topics/waits.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/units.h"

enum {
    PARTS_SHOWN = 3, /* below a row, in text */
    LEAST_PART_PERCENT = 5,
};

void tell_of_no_samples(const struct topic_report *report)
{
    const char *empty = "no sample is in this view; check --pid, --tid and --time-range, and give "
                        "'pyweft trace' --sample";
    if (report->json)
        log_warning("nothing to show: %s", empty);
    else
        print_line(report->printer, STYLE_PLAIN, "Nothing to show: %s", empty);
}

void json_waiting_threads(const struct topic_report *report, const struct rows *threads,
                          uint32_t group)
{
    const struct row *rows;
    size_t count = rows_group(threads, group, &rows);
    json_begin_array(report->json, "threads");
    for (size_t i = 0; i < MIN(count, report->limit); i++) {
        json_begin_object(report->json, NULL);
        json_thread(report, rows[i].thread);
        json_uint(report->json, "wait_ns", rows[i].ns);
        json_end_object(report->json);
    }
    json_end_array(report->json);
}

size_t print_part(struct printer *printer, uint64_t ns, uint64_t all_ns, const char *word)
{
    return print_format(printer, STYLE_DIM, "%17s%5.1f%% %s ", "", percent(ns, all_ns), word);
}

size_t count_parts(const struct row *rows, size_t count, uint64_t all_ns)
{
    size_t shown = 0;
    while (shown < MIN(count, PARTS_SHOWN) && percent(rows[shown].ns, all_ns) >= LEAST_PART_PERCENT)
        shown++;
    return shown;
}

void print_line_of(const struct topic_report *report, struct source_cache *sources, stack_id stack,
                   size_t used)
{
    struct printer *printer = report->printer;
    site_id line = waiting_line(report->view, stack);
    if (!line) {
        print_place(report, stack, false, used);
        return;
    }
    cleanup(buffer_deinit) struct buffer label = {0};
    site_put_label(&report->view->sites, line, &label);
    used += print_text(printer, STYLE_CATEGORY + CATEGORY_PYTHON, buffer_str(&label),
                       printer_room(printer, used));
    struct str source = source_cache_line(sources, report->view, line);
    if (source.size) {
        used += print_format(printer, STYLE_PLAIN, "  ");
        print_text(printer, STYLE_DIM, source, printer_room(printer, used));
    }
    print_newline(printer);
}

void json_line_of(const struct topic_report *report, stack_id stack)
{
    json_site(report, waiting_line(report->view, stack), stack);
}

void print_holder(const struct topic_report *report, struct source_cache *sources,
                  const struct row *holder, size_t used)
{
    struct printer *printer = report->printer;
    struct str name = capture_string(report->view->capture, holder->names[0]);
    unsigned pid = (unsigned)holder->sums[0], tid = (unsigned)holder->sums[1];
    bool is_process = !holder->stack && (!tid || tid == pid);
    if (tid || is_process)
        used += print_format(printer, STYLE_PLAIN, "%s%u%s%s", is_process ? "process " : "",
                             tid ? tid : pid, name.size ? " " : "", name.data);
    else
        used += print_format(printer, STYLE_PLAIN, "several %s", pid ? "threads" : "processes");
    if (holder->stack)
        print_line_of(report, sources, holder->stack,
                      used + print_format(printer, STYLE_PLAIN, ": "));
    else
        print_newline(printer);
}

uint64_t time_without_holder(const struct rows *holders, uint32_t group, uint64_t all_ns)
{
    const struct row *rows;
    for (size_t i = rows_group(holders, group, &rows); i-- > 0;)
        all_ns -= MIN(all_ns, rows[i].ns);
    return all_ns;
}

void print_holders_below(const struct topic_report *report, struct source_cache *sources,
                         const struct rows *holders, uint32_t group, uint64_t all_ns)
{
    const struct row *rows;
    size_t count = rows_group(holders, group, &rows);
    for (size_t i = 0; i < count_parts(rows, count, all_ns); i++)
        print_holder(report, sources, &rows[i],
                     print_part(report->printer, rows[i].ns, all_ns, "behind"));
    uint64_t unknown_ns = time_without_holder(holders, group, all_ns);
    if (percent(unknown_ns, all_ns) >= LEAST_PART_PERCENT) {
        print_part(report->printer, unknown_ns, all_ns, "behind");
        print_line(report->printer, STYLE_DIM, "[unknown]");
    }
}

void json_lock_holders(const struct topic_report *report, const struct rows *holders,
                       uint32_t group, uint64_t all_ns)
{
    struct json *json = report->json;
    const struct row *rows;
    size_t count = rows_group(holders, group, &rows);
    json_uint(json, "unknown_ns", time_without_holder(holders, group, all_ns));
    json_begin_array(json, "holders");
    for (size_t i = 0; i < MIN(count, report->limit); i++) {
        json_begin_object(json, NULL);
        json_uint(json, "wait_ns", rows[i].ns);
        json_uint(json, "sightings", rows[i].count);
        json_known_uint(json, "pid", rows[i].sums[0]);
        json_known_uint(json, "tid", rows[i].sums[1]);
        json_known_str(json, "thread", capture_string(report->view->capture, rows[i].names[0]));
        json_line_of(report, rows[i].stack);
        json_end_object(json);
    }
    json_end_array(json);
}

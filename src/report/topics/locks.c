#include "analysis/topics/locks.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "capture/waits_on.h"
#include "report/topics/lines.h"

static void json_line(const struct topic_report *report, const struct lock_analysis *locks,
                      const struct row *line)
{
    struct json *json = report->json;
    json_begin_object(json, NULL);
    json_uint(json, "wait_ns", line->ns);
    json_str(json, WAITS_ON_KEY, capture_string(report->view->capture, line->names[0]));
    json_line_of(report, line->stack);
    json_waiting_threads(report, &locks->line_threads, (uint32_t)line->sums[0]);
    json_lock_holders(report, &locks->blames, (uint32_t)line->sums[0], line->ns);
    json_end_object(json);
}

static void show_json(const struct topic_report *report, const struct lock_analysis *locks)
{
    json_uint(report->json, "wait_ns", locks->wait_ns);
    json_uint(report->json, "other_ns", locks->other_ns);
    json_lock_holders(report, &locks->holders, 0, locks->wait_ns);
    json_begin_array(report->json, "lines");
    for (size_t i = 0; i < MIN(locks->lines.rows.size, report->limit); i++)
        json_line(report, locks, &locks->lines.rows.data[i]);
    json_end_array(report->json);
}

static void print_holders(const struct topic_report *report, struct source_cache *sources,
                          const struct lock_analysis *locks)
{
    struct printer *printer = report->printer;
    print_share_heading(printer, "KEPT WAITING", "WHO HELD THE LOCK, AND WHERE");
    for (size_t i = 0; i < MIN(locks->holders.rows.size, report->limit); i++) {
        const struct row *holder = &locks->holders.rows.data[i];
        print_holder(report, sources, holder, print_share(printer, holder->ns, locks->wait_ns));
    }
    print_left_out(report, locks->holders.rows.size);
    uint64_t unknown_ns = time_without_holder(&locks->holders, 0, locks->wait_ns);
    if (percent(unknown_ns, locks->wait_ns) >= 0.1) {
        print_share(printer, unknown_ns, locks->wait_ns);
        print_line(printer, STYLE_DIM, "[unknown: it was changing hands, or keeps no owner]");
    }
}

static void print_lines(const struct topic_report *report, struct source_cache *sources,
                        const struct lock_analysis *locks)
{
    struct printer *printer = report->printer;
    print_share_heading(printer, "WAITED", "LINE, AND WHOM IT WAITED BEHIND");
    for (size_t i = 0; i < MIN(locks->lines.rows.size, report->limit); i++) {
        const struct row *line = &locks->lines.rows.data[i], *rows;
        size_t threads = rows_group(&locks->line_threads, (uint32_t)line->sums[0], &rows);
        size_t used = print_share(printer, line->ns, locks->wait_ns);
        used += threads == 1 ? print_thread(report, line->thread)
                             : print_format(printer, STYLE_PLAIN, "%zu threads", threads);
        used +=
            print_format(printer, STYLE_PLAIN,
                         " for %s: ", capture_string(report->view->capture, line->names[0]).data);
        print_line_of(report, sources, line->stack, used);
        print_holders_below(report, sources, &locks->blames, (uint32_t)line->sums[0], line->ns);
    }
    print_left_out(report, locks->lines.rows.size);
}

static void show_text(const struct topic_report *report, const struct lock_analysis *locks)
{
    cleanup(source_cache_deinit) struct source_cache sources = {0};
    print_line(report->printer, STYLE_PLAIN, "Threads waited %s for locks",
               format_duration(locks->wait_ns).text);
    if (locks->other_ns)
        print_line(report->printer, STYLE_DIM,
                   "Not counted: %s on queues, events, threads and the like, which --waits shows",
                   format_duration(locks->other_ns).text);
    if (locks->wait_ns) {
        print_holders(report, &sources, locks);
        print_lines(report, &sources, locks);
    }
}

void report_locks(const struct topic_report *report)
{
    cleanup(lock_analysis_deinit) struct lock_analysis locks = {0};
    lock_analysis_init(&locks, report->view);
    if (!locks.samples)
        tell_of_no_samples(report);
    if (report->json)
        show_json(report, &locks);
    else if (locks.samples)
        show_text(report, &locks);
}

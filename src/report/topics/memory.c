/* report --memory. */
#include <math.h>

#include "analysis/memory/blocks.h"
#include "analysis/memory/division.h"
#include "base/cleanup.h"
#include "base/text/text.h"
#include "capture/memory.h"
#include "report/endings.h"
#include "report/explain_sources.h"
#include "report/footprint.h"
#include "report/topics/topic.h"

enum {
    PLACE_WIDTH = 40,
    SOURCE_WIDTH = 64,
    PROCESS_ROWS = 5,
};

static const struct {
    const char *key, *title, *none;
} tables[USAGE_COUNT] = {
    [USAGE_PEAK] = {"peak", "What made the peak", NULL},
    [USAGE_GROWTH] = {"growing", "What keeps growing", "No line's live memory keeps growing"},
    [USAGE_BRIEF] = {"brief", "Allocated and freed within 100 ms", NULL},
    [USAGE_LIVE] = {"live", "Not freed at the end", NULL},
    [USAGE_TOUCHED] = {"touched", "First touched, or copied after a fork", NULL},
};

static uint32_t pid_of(const struct view *view, const struct process_footprint *process)
{
    return view->capture->processes.data[process->process].pid;
}

static size_t print_estimate(struct printer *printer, struct estimate estimate)
{
    char error[16] = "";
    if (estimate.variance > 0)
        snprintf(error, sizeof error, "±%.0f%%", estimate_error_percent(estimate));
    size_t used = print_format(printer, STYLE_BOLD, "%9s ", format_size(estimate.amount).text);
    size_t taken = print_format(printer, STYLE_DIM, "%s", error);
    print_spaces(printer, 6 - taken);
    return used + 6;
}

static void print_part(struct printer *printer, struct estimate part, const char *what)
{
    print_estimate(printer, part);
    print_line(printer, STYLE_PLAIN, "%s", what);
}

static void print_division(const struct topic_report *report,
                           const struct process_footprint *process)
{
    struct printer *printer = report->printer;
    const struct view *view = report->view;
    struct division parts = division_of(view, process->process, process->highest);
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "The %s that process %u had resident after %s",
               format_size(reading_total(&parts.reading)).text, pid_of(view, process),
               format_duration(capture_since_start(view->capture, parts.reading.time_ns)).text);
    if (capture_has_blocks(view->capture)) {
        print_part(printer, parts.live, "live allocations");
        print_part(printer, (struct estimate){.amount = parts.held},
                   "at most, freed and still held by allocators");
        print_part(printer, (struct estimate){.amount = parts.other},
                   "the rest: allocators' overhead, private allocators, stacks, what is older than "
                   "the recording");
    } else {
        print_part(printer, (struct estimate){.amount = parts.reading.anonymous}, "anonymous");
        print_part(printer, (struct estimate){.amount = parts.reading.shared}, "shared");
    }
    print_part(printer, (struct estimate){.amount = parts.reading.file}, "files, such as code");
    if (parts.untouched > 3 * estimate_error(parts.live))
        print_line(printer, STYLE_DIM, "%s more was allocated, but not resident",
                   format_size(parts.untouched).text);
}

static void print_processes(const struct topic_report *report, const struct footprint *footprint)
{
    struct printer *printer = report->printer;
    size_t count = footprint->processes.size;
    size_t shown = MIN(count, report->is_limit_given ? report->limit : PROCESS_ROWS);
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "      PID      PEAK      LAST  GROWTH A SECOND");
    for (size_t i = 0; i < shown; i++) {
        const struct process_footprint *process = &footprint->processes.data[i];
        print_line(printer, STYLE_PLAIN, "%9u %9s %9s%s%s", pid_of(report->view, process),
                   format_size(process->peak).text,
                   format_size(reading_total(vector_last(&process->readings))).text,
                   process->growth ? "  " : "",
                   process->growth ? format_size(process->growth).text : "");
    }
    print_more(printer, count - shown, "--limit 0 shows all");
}

static void print_usage(const struct topic_report *report, const struct line_usage *line,
                        size_t place_width, struct source_cache *sources)
{
    struct printer *printer = report->printer;
    const struct site_table *sites = &report->view->sites;
    cleanup(buffer_deinit) struct buffer place = {0};
    site_put_location(sites, line->site, &place);
    size_t used = print_estimate(printer, line->bytes) + place_width + 2;
    int style = STYLE_CATEGORY + (int)site_function(sites, line->site)->category;
    print_spaces(printer,
                 place_width + 2 - print_text(printer, style, buffer_str(&place), place_width));
    struct str source = source_cache_line(sources, report->view, line->site);
    used += print_text(printer, STYLE_PLAIN,
                       source.size ? source : site_function(sites, line->site)->name, SOURCE_WIDTH);
    if (line->callee) {
        used += print_format(printer, STYLE_DIM, "  in ");
        print_text(printer, STYLE_DIM, site_function(sites, line->callee)->name,
                   printer_room(printer, used));
    }
    print_newline(printer);
}

static void print_table(const struct topic_report *report, const struct usage *usage,
                        enum usage_kind kind, struct source_cache *sources)
{
    struct printer *printer = report->printer;
    const struct usage_table *table = &usage->tables[kind];
    size_t shown = MIN(table->lines.size, report->limit), place_width = 3;
    while (!report->is_limit_given && shown > 1 &&
           percent(table->lines.data[shown - 1].bytes.amount, table->total.amount) < 1)
        shown--;
    if (!shown && !(tables[kind].none && capture_has_blocks(report->view->capture)))
        return;
    print_newline(printer);
    if (!shown) {
        print_line(printer, STYLE_PLAIN, "%s", tables[kind].none);
        return;
    }
    print_format(printer, STYLE_BOLD, "%s: %s%s", tables[kind].title,
                 format_size(table->total.amount).text, kind == USAGE_GROWTH ? " a second" : "");
    if (kind == USAGE_PEAK)
        print_format(
            printer, STYLE_BOLD, " live after %s",
            format_duration(capture_since_start(report->view->capture, usage->peak.time_ns)).text);
    print_newline(printer);
    for (size_t i = 0; i < shown; i++) {
        cleanup(buffer_deinit) struct buffer place = {0};
        site_put_location(&report->view->sites, table->lines.data[i].site, &place);
        place_width = MIN(MAX(place_width, place.size), PLACE_WIDTH);
    }
    for (size_t i = 0; i < shown; i++)
        print_usage(report, &table->lines.data[i], place_width, sources);
    print_more(printer, table->lines.size - shown, "--limit 0 shows all");
}

static void print_report(const struct topic_report *report, const struct footprint *footprint,
                         const struct usage *usage)
{
    print_footprint(report->printer, report->view, footprint);
    print_failures(report->printer, report->view->capture, report->view->options);
    if (footprint->processes.size > 1)
        print_processes(report, footprint);
    if (footprint->processes.size)
        print_division(report, footprint->processes.data);
    cleanup(source_cache_deinit) struct source_cache sources = {0};
    for (enum usage_kind kind = 0; kind < USAGE_COUNT; kind++)
        print_table(report, usage, kind, &sources);
    if (capture_has_memory_stacks(report->view->capture))
        return;
    print_newline(report->printer);
    print_line(report->printer, STYLE_PLAIN, "To see which lines use memory, record with --memory");
}

static void json_estimate(struct json *json, struct estimate estimate, bool is_rate)
{
    json_uint(json, is_rate ? "bytes_per_second" : "total_bytes", estimate.amount);
    json_uint(json, is_rate ? "error_bytes_per_second" : "error_bytes", estimate_error(estimate));
}

static void json_division(const struct topic_report *report,
                          const struct process_footprint *process)
{
    struct json *json = report->json;
    struct division parts = division_of(report->view, process->process, process->highest);
    json_begin_object(json, "resident");
    json_uint(json, "pid", pid_of(report->view, process));
    json_uint(json, "time_ns", parts.reading.time_ns);
    json_uint(json, "total_bytes", reading_total(&parts.reading));
    json_uint(json, "live_bytes", parts.live.amount);
    json_uint(json, "live_error_bytes", estimate_error(parts.live));
    json_uint(json, "held_bytes", parts.held);
    json_uint(json, "file_bytes", parts.reading.file);
    json_uint(json, "other_bytes", parts.other);
    json_end_object(json);
}

static void json_footprint(const struct topic_report *report, const struct footprint *footprint)
{
    struct json *json = report->json;
    json_begin_array(json, "processes");
    vector_for_each(process, &footprint->processes) {
        json_begin_object(json, NULL);
        json_uint(json, "pid", pid_of(report->view, process));
        json_uint(json, "peak_bytes", process->peak);
        json_uint(json, "last_bytes", reading_total(vector_last(&process->readings)));
        json_uint(json, "growth_bytes_per_second", process->growth);
        json_end_object(json);
    }
    json_end_array(json);
    if (footprint->cgroup_use) {
        json_begin_object(json, "cgroup");
        json_uint(json, "use_bytes", footprint->cgroup_use);
        json_known_uint(json, "limit_bytes", footprint->cgroup_limit);
        json_bool(json, "oom_kill", footprint->has_kills);
        json_end_object(json);
    }
    if (footprint->processes.size)
        json_division(report, footprint->processes.data);
}

static void json_table(const struct topic_report *report, const struct usage *usage,
                       enum usage_kind kind)
{
    struct json *json = report->json;
    const struct usage_table *table = &usage->tables[kind];
    const struct site_table *sites = &report->view->sites;
    json_begin_object(json, tables[kind].key);
    if (kind == USAGE_PEAK && table->lines.size)
        json_uint(json, "time_ns", usage->peak.time_ns);
    json_estimate(json, table->total, kind == USAGE_GROWTH);
    json_begin_array(json, "lines");
    for (size_t i = 0; i < MIN(table->lines.size, report->limit); i++) {
        const struct line_usage *line = &table->lines.data[i];
        json_begin_object(json, NULL);
        site_put_json_line(site_get(sites, line->site), json);
        json_str(json, "function", function_whole_name(site_function(sites, line->site)));
        json_estimate(json, line->bytes, kind == USAGE_GROWTH);
        if (kind != USAGE_GROWTH && kind != USAGE_TOUCHED)
            json_uint(json, "blocks", (uint64_t)llround(line->objects));
        json_frames(report, "frames", line->stack);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void report_memory(const struct topic_report *report)
{
    cleanup(footprint_deinit) struct footprint footprint;
    cleanup(usage_deinit) struct usage usage;
    footprint_init(&footprint, report->view);
    usage_init(&usage, report->view);
    if (!report->json) {
        print_report(report, &footprint, &usage);
        return;
    }
    json_footprint(report, &footprint);
    for (enum usage_kind kind = 0; kind < USAGE_COUNT; kind++)
        json_table(report, &usage, kind);
}

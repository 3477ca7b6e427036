#include "analysis/topics/gc.h"
#include "base/cleanup.h"
#include "base/text/units.h"
#include "report/topics/topic.h"

enum {
    JSON_PAUSES = 100, /* `export -f jsonl` has all of them */
    TEXT_PAUSES = 5,
};

static void json_generation(struct json *json, uint32_t generation)
{
    if (generation != GC_UNKNOWN_GENERATION)
        json_uint(json, "generation", generation);
}

static void json_rows(const struct topic_report *report, const char *key, const struct rows *rows,
                      bool with_place)
{
    struct json *json = report->json;
    json_begin_array(json, key);
    for (size_t i = 0; i < rows->rows.size && (!with_place || i < report->limit); i++) {
        const struct row *row = &rows->rows.data[i];
        json_begin_object(json, NULL);
        json_generation(json, row->key.parts[0]);
        json_uint(json, "count", row->count);
        json_uint(json, "total_ns", row->ns);
        json_uint(json, "longest_ns", row->longest_ns);
        json_uint(json, "estimated_ns", row->sums[GC_ESTIMATED_NS]);
        if (row->sums[GC_ESTIMATED_NS] < row->ns)
            json_uint(json, "collected", row->sums[GC_COLLECTED]);
        if (with_place)
            json_place(report, row->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static void show_json(const struct topic_report *report, const struct gc_analysis *gc)
{
    struct json *json = report->json;
    json_uint(json, "count", gc->count);
    json_uint(json, "total_ns", gc->total_ns);
    json_uint(json, "estimated_ns", gc->estimated_ns);
    json_rows(report, "generations", &gc->generations, false);
    json_rows(report, "stacks", &gc->stacks, true);
    json_begin_array(json, "longest");
    vector_for_each(pause, &gc->longest) {
        json_begin_object(json, NULL);
        json_uint(json, "time_ns", pause->time_ns);
        json_uint(json, "duration_ns", pause->duration_ns);
        json_generation(json, pause->generation);
        if (pause->collected >= 0)
            json_int(json, "collected", pause->collected);
        json_bool(json, "estimated", pause->is_estimated);
        json_thread(report, pause->thread);
        json_place(report, pause->stack);
        json_end_object(json);
    }
    json_end_array(json);
}

static char generation_digit(uint32_t generation)
{
    return "012?"[generation];
}

static size_t print_row(struct printer *printer, const struct gc_analysis *gc,
                        const struct row *row)
{
    auto_free char *count =
        xasprintf("%s%s", row->sums[GC_ESTIMATED_NS] ? "~" : "", format_count(row->count).text);
    size_t used = print_share(printer, row->ns, gc->total_ns);
    return used + print_format(printer, STYLE_PLAIN, "%8s  %8s  %8s  %3c", count,
                               format_duration(row->ns / row->count).text,
                               format_duration(row->longest_ns).text,
                               generation_digit(row->key.parts[0]));
}

static void print_heading(struct printer *printer, const char *last)
{
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%15s  %8s  %8s  %8s  GEN%s", "TOTAL", "PAUSES", "MEAN",
               "LONGEST", last);
}

static void print_longest(const struct topic_report *report, const struct gc_analysis *gc)
{
    struct printer *printer = report->printer;
    print_newline(printer);
    print_line(printer, STYLE_BOLD, "%9s  %8s  GEN  LONGEST PAUSES", "PAUSE", "AT");
    vector_for_each(pause, &gc->longest) {
        auto_free char *length = xasprintf("%s%s", pause->is_estimated ? "~" : "",
                                           format_duration(pause->duration_ns).text);
        size_t used = print_format(
            printer, STYLE_PLAIN, "%9s  %8s  %3c  ", length,
            format_duration(capture_since_start(report->view->capture, pause->time_ns)).text,
            generation_digit(pause->generation));
        used += print_thread(report, pause->thread);
        print_place(report, pause->stack, false, used + print_format(printer, STYLE_PLAIN, ": "));
    }
}

static void show_text(const struct topic_report *report, const struct gc_analysis *gc)
{
    struct printer *printer = report->printer;
    if (!gc->count) {
        print_line(printer, STYLE_PLAIN, "No garbage collection was seen");
        return;
    }
    print_line(printer, STYLE_PLAIN, "Garbage collection took %s, in %s %s",
               format_duration(gc->total_ns).text, format_count(gc->count).text,
               plural(gc->count, "pause", "pauses"));
    if (gc->estimated_ns) {
        print_line(printer, STYLE_PLAIN,
                   "%s of that is estimated from samples (~), where one pause may stand for many "
                   "that are shorter",
                   gc->estimated_ns == gc->total_ns ? "All"
                                                    : format_duration(gc->estimated_ns).text);
    }
    bool has_counts = gc->estimated_ns < gc->total_ns;
    print_heading(printer, has_counts ? "   COLLECTED" : "");
    vector_for_each(row, &gc->generations.rows) {
        print_row(printer, gc, row);
        if (row->sums[GC_ESTIMATED_NS] < row->ns)
            print_format(printer, STYLE_PLAIN, "  %10s",
                         format_count(row->sums[GC_COLLECTED]).text);
        print_newline(printer);
    }
    print_heading(printer, "  SET OFF BY");
    for (size_t i = 0; i < MIN(gc->stacks.rows.size, report->limit); i++) {
        const struct row *row = &gc->stacks.rows.data[i];
        size_t used = print_row(printer, gc, row);
        print_place(report, row->stack, false, used + print_format(printer, STYLE_PLAIN, "  "));
    }
    print_left_out(report, gc->stacks.rows.size);
    print_longest(report, gc);
}

void report_gc(const struct topic_report *report)
{
    cleanup(gc_analysis_deinit) struct gc_analysis gc = {0};
    size_t usual = report->json ? JSON_PAUSES : TEXT_PAUSES;
    gc_analysis_init(&gc, report->view, report->is_limit_given ? report->limit : usual);
    if (report->json)
        show_json(report, &gc);
    else
        show_text(report, &gc);
}

#include "report/report.h"

#include <math.h>

#include "analysis/describe.h"
#include "analysis/topics/imports.h"
#include "analysis/topics/jit_share.h"
#include "analysis/topics/line_times.h"
#include "analysis/topics/tasks.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/units.h"
#include "report/coroutines.h"
#include "report/diff.h"
#include "report/endings.h"
#include "report/tables_json.h"

#define TEXT_MIN_PERCENT 0.5

enum {
    TEXT_ROWS = 30,
    TOPIC_ROWS = 10,
    CALLER_DEPTH = 200, /* inverting costs this much for each distinct call of the function */
};

struct report {
    const struct report_options *options;
    struct profile profile;
    struct breakdown breakdown;
    struct printer printer;
};

static void report_deinit(struct report *report)
{
    printer_deinit(&report->printer);
    breakdown_deinit(&report->breakdown);
    profile_deinit(&report->profile);
}

static void print_selection(struct printer *printer, const struct profile *profile)
{
    const struct view_options *view = profile->view.options;
    print_format(printer, STYLE_PLAIN, ", %s frames",
                 frame_level_names[view_level(&profile->view)]);
    cleanup(buffer_deinit) struct buffer part = {0};
    describe_part(profile->view.capture, view, &part);
    print_text(printer, STYLE_PLAIN, buffer_str(&part), 0);
}

static void print_header(struct report *report)
{
    struct printer *printer = &report->printer;
    const struct profile *profile = &report->profile;
    const struct capture *capture = profile->view.capture;
    print_target(printer, &profile->view);
    cleanup(buffer_deinit) struct buffer text = {0};
    describe_session(capture, &text);
    size_t processes = capture->processes.size - 1, threads = capture->threads.size - 1;
    buffer_printf(&text, ": %zu %s, %zu %s", processes, plural(processes, "process", "processes"),
                  threads, plural(threads, "thread", "threads"));
    describe_start(capture, &text);
    print_line(printer, STYLE_PLAIN, "Recorded %s", buffer_str(&text).data);

    const struct measure *measure = &profile->view.measure;
    print_format(printer, STYLE_PLAIN, "Showing %s of %s in %s %s",
                 profile_format(profile, profile->total).text, measure->title,
                 format_count(profile->count).text,
                 plural(profile->count, measure->item, measure->items));
    print_selection(printer, profile);
    print_newline(printer);
    print_overhead(printer, profile->overhead_ns);
    if (profile->values.variance > 0)
        print_line(printer, STYLE_PLAIN, "The standard error of that total is %s",
                   profile_format(profile, (uint64_t)sqrt(profile->values.variance)).text);
    print_failures(printer, capture, profile->view.options);
    if (profile->count && profile->values.other_mode_ns > profile->total)
        print_line(printer, STYLE_PLAIN, "Threads spent %s more %s; --mode wall shows where",
                   format_duration(profile->values.other_mode_ns).text,
                   profile->view.options->mode == MODE_GIL ? "without the GIL" : "waiting");
    if (profile->values.estimated_ns && profile->values.estimated_ns >= profile->total / 10)
        print_line(printer, STYLE_PLAIN,
                   "%.0f%% of this time is estimated: its amount was measured, and its stacks are "
                   "those of similar samples",
                   100.0 * (double)profile->values.estimated_ns / (double)profile->total);
    if (profile->values.suspended_ns)
        print_line(printer, STYLE_PLAIN,
                   "%s of this is the time of suspended tasks or greenlets, beside %s of threads",
                   format_duration(profile->values.suspended_ns).text,
                   format_duration(profile->total - profile->values.suspended_ns).text);
    if (profile->values.grafted_ns && profile->values.grafted_ns >= profile->total / 100)
        print_line(
            printer, STYLE_PLAIN,
            "%.0f%% of this time is on pool threads: the lines that they work for are inferred",
            percent(profile->values.grafted_ns, profile->total));
    print_caveats(printer, capture, true);
    print_newline(printer);
}

static size_t row_limit(const struct report_options *options, size_t default_for_text)
{
    if (options->limit == NOT_GIVEN)
        return options->json ? SIZE_MAX : default_for_text;
    return options->limit ? options->limit : SIZE_MAX;
}

static uint64_t least_amount(const struct report_options *options, double default_for_text,
                             uint64_t all)
{
    double min_percent = options->min_percent;
    if (min_percent < 0)
        min_percent = options->json ? 0 : default_for_text;
    return min_percent < 100 ? (uint64_t)ceil((double)all * min_percent / 100) : all;
}

static void show_flat(struct report *report)
{
    const struct report_options *options = report->options;
    uint64_t least = least_amount(options, 0, report->profile.total);
    size_t count, shown = 0, limit = row_limit(options, TEXT_ROWS);
    auto_free struct entry *entries = breakdown_rank(&report->breakdown, options->sort, &count);
    for (size_t i = 0; i < count && shown < limit; i++) {
        if (entries[i].total >= least)
            entries[shown++] = entries[i];
    }
    if (options->json) {
        report_flat_json(&report->printer.stream, &report->profile,
                         options->lines ? "lines" : "functions", entries, shown);
        return;
    }
    print_header(report);
    print_flat_table(&report->printer, &report->profile, entries, shown,
                     options->lines ? "HITS" : "CALLS");
    print_more(&report->printer, count - shown,
               least ? "--limit 0 --min-percent 0 shows all" : "--limit 0 shows all");
    if (!options->lines)
        print_coroutines(&report->printer, &report->profile, limit, false);
}

static void show_tree(struct report *report, const struct breakdown *breakdown,
                      const struct call_tree *tree)
{
    const struct report_options *options = report->options;
    struct tree_part part = {
        .breakdown = breakdown,
        .tree = tree,
        .inverted = options->callers != NULL,
        .with_calls = report->profile.view.shows_calls,
        .of_imports = options->imports,
        .least = least_amount(options, TEXT_MIN_PERCENT, call_tree_node(tree, 0)->total),
        .max_depth = options->depth,
    };
    size_t limit = row_limit(options, SIZE_MAX);
    if (options->json) {
        report_tree_json(&report->printer.stream, &report->profile, &part, limit);
        return;
    }
    print_header(report);
    size_t left = print_tree_table(&report->printer, &report->profile, &part, limit);
    print_more(&report->printer, left, "see --min-percent, --depth and --limit");
}

static struct error *no_such_function(const struct report *report)
{
    const char *wanted = report->options->callers;
    const struct entry *similar = NULL;
    vector_for_each(entry, &report->breakdown.entries) {
        if (entry->total > (similar ? similar->total : 0) &&
            strcasestr(entry->function->name.data, wanted))
            similar = entry;
    }
    struct error *error = error_new("no function in this view matches '%s'", wanted);
    if (similar)
        return error_cure(error, "did you mean '%.200s'?", similar->function->name.data);
    return error_cure(error, "use * for part of a name, or --frames all if it is hidden");
}

static struct error *show_callers(struct report *report)
{
    uint32_t depth = report->options->depth == NOT_GIVEN ? CALLER_DEPTH : report->options->depth;
    cleanup(call_tree_deinit) struct call_tree callers = {0};
    if (!breakdown_callers(&report->breakdown, &report->options->callees, depth, &callers) &&
        report->profile.total)
        return no_such_function(report);
    show_tree(report, &report->breakdown, &callers);
    return NULL;
}

static struct error *show_imports(struct report *report)
{
    cleanup(imports_deinit) struct imports imports;
    imports_init(&imports, &report->profile.view);
    if (!call_tree_node(&imports.breakdown.tree, 0)->first_child) {
        const struct view *view = &report->profile.view;
        return error_cure(error_new("this view of %s has no imports", view->capture->path),
                          view->shows_calls
                              ? "trace while modules are imported, without --no-event or a filter"
                              : "record the program from its start");
    }
    show_tree(report, &imports.breakdown, &imports.breakdown.tree);
    return stream_flush(&report->printer.stream);
}

static struct error *find_traced_lines(struct report *report)
{
    const struct report_options *options = report->options;
    if (options->tree || options->callers || call_filter_defers(&options->view.rules.filter)) {
        return error_cure(error_new("the lines of a trace make only a flat table"),
                          "leave out --tree, --callers, --time-filter and --caller-filter");
    }
    breakdown_init_traced_lines(&report->breakdown, &report->profile.view);
    if (report->breakdown.entries.size > 1)
        return NULL;
    return error_cure(error_new("these calls were traced with no time by line"),
                      "trace with --lines, or with --sample and add --mode cpu");
}

static enum grouping choose_grouping(const struct report_options *options)
{
    if (!options->lines)
        return GROUP_FUNCTIONS;
    return options->tree || options->callers ? GROUP_LINES : GROUP_ONLY_LINES;
}

static struct error *check_sort(const struct report_options *options, const struct view *view)
{
    bool needs_calls = false;
    for (size_t i = 0; i < options->sort.count; i++)
        needs_calls |= options->sort.keys[i] >= SORT_CALLS;
    if (!needs_calls || view->shows_calls)
        return NULL;
    return error_cure(error_new("samples have no call counts or durations to sort by"),
                      "sort by self, total or name, or record with 'pyweft trace'");
}

struct error *report_print_diff(const struct diff *diff, const struct report_options *options)
{
    const struct profile *current = &diff->current.profile;
    TRY(check_sort(options, &current->view));
    return report_diff(
        diff, &(struct diff_table){options->sort.keys[0], row_limit(options, TEXT_ROWS),
                                   least_amount(options, 0, current->total), options->json});
}

static struct error *show_topic(const struct capture *capture, const struct report_options *options)
{
    struct topic_report report = {.limit = row_limit(options, options->by ? TEXT_ROWS : TOPIC_ROWS),
                                  .is_limit_given = options->limit != NOT_GIVEN,
                                  .stall_ns =
                                      options->stall_ns ? options->stall_ns : DEFAULT_STALL_NS};
    topic_printer *topic = options->gil ? report_gil : options->gc ? report_gc : report_tasks;
    if (options->waits || options->locks)
        topic = options->waits ? report_waits : report_locks;
    if (options->memory)
        topic = report_memory;
    if (options->opcodes)
        topic = report_opcodes;
    return report_topic(capture, &options->view, options->by ? options->by : topic, options->json,
                        report);
}

struct error *report_print(const struct capture *capture, const struct report_options *options)
{
    if (options->opcodes || options->gil || options->gc || options->tasks || options->memory ||
        options->waits || options->locks || options->by)
        return show_topic(capture, options);
    cleanup(report_deinit) struct report report = {.options = options};
    report.printer = printer_to_output(options->view.colour);
    profile_init(&report.profile, capture, &options->view,
                 options->tree || options->callers ? TREE_WHOLE : TREE_NONE);
    TRY(check_sort(options, &report.profile.view));
    if (options->imports)
        return show_imports(&report);
    if (options->lines && report.profile.view.shows_calls)
        TRY(find_traced_lines(&report));
    else if (!options->lines && !options->tree && !options->callers)
        breakdown_init_with_jit(&report.breakdown, &report.profile);
    else
        breakdown_init(&report.breakdown, &report.profile, choose_grouping(options));

    const char *empty = explain_empty_profile(&report.profile);
    if (empty && options->json)
        log_warning("nothing to show: %s", empty);
    if (empty && !options->json) {
        print_header(&report);
        print_line(&report.printer, STYLE_PLAIN, "Nothing to show: %s", empty);
    } else if (options->callers) {
        TRY(show_callers(&report));
    } else if (options->tree) {
        show_tree(&report, &report.breakdown, &report.breakdown.tree);
    } else {
        show_flat(&report);
    }
    return stream_flush(&report.printer.stream);
}

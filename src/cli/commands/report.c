#include "report/report.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/flags/diff.h"
#include "cli/flags/filter.h"
#include "cli/flags/uftrace.h"
#include "cli/flags/view.h"
#include "cli/inputs.h"
#include "cli/parser.h"

struct settings {
    struct report_options report;
    struct diff_settings diff;
    double fail_above; /* a percentage; negative if not given */
};

enum {
    EXIT_SLOWER = 3
};

static void check_choices(const struct command *command, const struct report_options *options,
                          bool has_diff)
{
    int topics = options->gil + options->gc + options->tasks + options->memory + options->waits +
                 options->locks;
    if (topics > 1)
        usage_error(command, "choose one of --waits, --locks, --gil, --gc, --tasks and --memory");
    if (options->by && (topics || options->tree || options->callers || options->lines || has_diff ||
                        options->sort.keys[0] || options->min_percent >= 0))
        usage_error(command,
                    "--by is a report of its own; for another one of a single rank, use --rank");
    if (options->memory && options->view.mode_given)
        usage_error(
            command,
            "--memory shows all the modes; for the usual report of one, leave --memory out");
    bool compares = options->by == report_by_rank || options->by == report_by_host ||
                    options->by == report_by_process || options->by == report_by_cgroup;
    if (options->view.measure && (topics || compares))
        usage_error(command,
                    "that report is about time, and takes no --measure or --mode of memory");
    if (options->opcodes &&
        (topics || options->memory || options->by || options->tree || options->callers ||
         options->imports || has_diff || options->sort.keys[0] || options->min_percent >= 0 ||
         options->view.measure))
        usage_error(command, "--opcodes is a report of its own, and is about time");
    if (options->stall_ns && !options->tasks)
        usage_error(command, "--stall goes with --tasks");
    if (topics &&
        (options->tree || options->callers || options->lines || options->imports || has_diff ||
         options->sort.keys[0] || options->min_percent >= 0 || options->view.mode_given)) {
        usage_error(command, "--waits, --locks, --gil, --gc, --tasks and --memory are reports of "
                             "their own; for the usual one of the GIL's holder, use --mode gil");
    }
    if (has_diff && (options->tree || options->callers || options->sort.keys[0] > SORT_CALLS))
        usage_error(command, "--diff compares functions or lines; for paths, use 'export --diff'");
    if (options->imports &&
        (options->tree || options->callers || options->lines || options->sort.keys[0] || has_diff))
        usage_error(command, "--imports is a report of its own");
    if (options->tree && options->callers)
        usage_error(command, "choose one of --tree and --callers");
    if (options->lines && options->view.no_lines)
        usage_error(command, "choose one of --lines and --nolineno");
    if (options->depth != NOT_GIVEN && !options->tree && !options->callers && !options->imports)
        usage_error(command, "--depth goes with --tree or --callers, or with --imports");
}

static bool has_grown(const struct diff *diff, double limit)
{
    struct change whole = diff_whole_change(diff);
    double growth = percent(whole.current, whole.base) - 100;
    if (limit < 0 || growth <= limit)
        return false;
    if (whole.within_noise && diff->current.profile.view.measure.memory) {
        log_warning("cannot tell whether the growth of %.1f%% is real; a smaller --memory-interval "
                    "would settle it",
                    growth);
        return false;
    }
    if (whole.within_noise) {
        log_warning("cannot tell whether the growth of %.1f%% is real; recordings of %s each would "
                    "settle it",
                    growth, format_duration(diff_settling_time(diff, whole)).text);
        return false;
    }
    log_error("%s grew by %.1f%%, which is above the limit of %g%%",
              diff->current.profile.view.measure.title, growth, limit);
    return true;
}

static struct error *show(char **operands, struct settings *settings, bool *is_slower)
{
    const struct report_options *options = &settings->report;
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_view_operands(operands, &settings->report.view, &capture));
    if (!settings->diff.base)
        return report_print(&capture, options);
    cleanup(comparison_deinit) struct comparison comparison = {0};
    TRY(comparison_open(&settings->diff, &capture, &options->view, &comparison));
    struct error *error = report_print_diff(&comparison.diff, options);
    *is_slower = has_grown(&comparison.diff, settings->fail_above);
    return error;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {
        .report = {.limit = NOT_GIVEN, .depth = NOT_GIVEN, .min_percent = -1}, .fail_above = -1};
    struct report_options *options = &settings.report;
    char **operands = command_parse(command, argv, &settings);
    diff_flags_finish(command, &settings.diff, &options->view);
    settings.diff.choices.by_line = options->lines;
    if (settings.fail_above >= 0 && (!settings.diff.base || settings.diff.choices.normalize))
        usage_error(command, "--fail-above goes with --diff, and not with --normalize");
    check_choices(command, options, settings.diff.base);
    check_usage(call_rules_compile(&options->view.rules));
    if (options->callers && !pattern_list_add(&options->callees, options->callers))
        usage_error(command, "bad --callers '%s': expected NAME or NAME@MODULE", options->callers);

    bool is_slower = false;
    struct error *error = show(operands, &settings, &is_slower);
    pattern_list_deinit(&options->callees);
    view_options_deinit(&options->view);
    return command_finish(error) ?: is_slower ? EXIT_SLOWER : EXIT_SUCCESS;
}

static const char *const sort_names[] = {
    [SORT_SELF] = "self", [SORT_TOTAL] = "total", [SORT_NAME] = "name", [SORT_CALLS] = "calls",
    [SORT_MEAN] = "mean", [SORT_MIN] = "min",     [SORT_MAX] = "max",   NULL,
};

static struct error *option_sort(const struct cli_option *option, const char *text, void *field)
{
    static const char *const uftraces[][2] = {
        {"call", "calls"},     {"func", "name"},     {"avg", "mean"},
        {"total-avg", "mean"}, {"total-min", "min"}, {"total-max", "max"},
    };
    struct sort_order *order = field;
    *order = (struct sort_order){0};
    auto_free char *list = xstrdup(text);
    for (char *rest = list; rest;) {
        const char *key = strsep(&rest, ",");
        for (size_t i = 0; i < ARRAY_SIZE(uftraces); i++)
            key = strcmp(key, uftraces[i][0]) == 0 ? uftraces[i][1] : key;
        if (order->count == ARRAY_SIZE(order->keys))
            return error_new("expected each key once");
        TRY(option_choice(option, key, &order->keys[order->count++]));
    }
    return NULL;
}

static const char *const group_names[] = {"rank",   "host", "process", "module", "package",
                                          "thread", "span", "cgroup",  NULL};

static struct error *option_by(const struct cli_option *option, const char *text, void *field)
{
    static topic_printer *const printers[] = {
        report_by_rank,    report_by_host,   report_by_process, report_by_module,
        report_by_package, report_by_thread, report_by_span,    report_by_cgroup};
    unsigned index;
    TRY(option_choice(option, text, &index));
    *(topic_printer **)field = printers[index];
    return NULL;
}

static const struct cli_option options[] = {
    {"tree", 0, NULL, "Show the call tree", OPTION(option_flag, struct report_options, tree)},
    {"callers", 0, "FUNC", "Show who calls FUNC, a glob of the form NAME[@MODULE]",
     OPTION(option_text, struct report_options, callers)},
    {"lines", 0, NULL,
     "Show source lines instead of functions; also with --tree, --callers and --diff",
     OPTION(option_flag, struct report_options, lines)},
    {"opcodes", 0, NULL,
     "Show the bytecode instructions of the hottest lines, and how they were specialised",
     OPTION(option_flag, struct report_options, opcodes)},
    {"imports", 0, NULL, "Show import time as a tree of modules",
     OPTION(option_flag, struct report_options, imports)},
    {"memory", 0, NULL, "Show resident memory, what made its peak, and what keeps growing",
     OPTION(option_flag, struct report_options, memory)},
    {"by", 0, "GROUP",
     "Add up by module, package, thread, span or cgroup; or compare each rank, host or process, "
     "and show "
     "the straggler",
     OPTION(option_by, struct report_options, by), .choices = group_names},
    {"sort", 's', "KEY,...",
     "Order the flat table by self (default), total or name; a trace also by calls, mean, min or "
     "max. Further keys settle ties",
     OPTION(option_sort, struct report_options, sort), .choices = sort_names},
    {"limit", 'n', "ROWS", "Show this many rows, or all for 0 (default: 30 in a flat text table)",
     OPTION(option_whole, struct report_options, limit)},
    {"min-percent", 0, "P", "Leave out rows with a smaller total (default: 0.5 in a text tree)",
     OPTION(option_percent, struct report_options, min_percent)},
    {"depth", 0, "LEVELS", "Cut a tree at this depth (default: 200 with --callers)",
     OPTION(option_count, struct report_options, depth)},
    {"json", 0, NULL, "Write JSON", OPTION(option_flag, struct report_options, json)},
    {0},
};

static struct error *option_growth(const struct cli_option *option, const char *text, void *field)
{
    (void)option;
    const char *rest = parse_decimal(text, field);
    return rest && (!*rest || strcmp(rest, "%") == 0)
               ? NULL
               : error_new("expected a percentage, such as 10%%");
}

static const struct cli_option gate_options[] = {
    {"fail-above", 0, "PERCENT",
     "With --diff, exit with 3 if the total, or --focus, grew by more than this and more than "
     "noise",
     OPTION(option_growth, struct settings, fail_above)},
    {0},
};

static const struct cli_option uftrace_options[] = {
    {"no-libcall", 0, NULL, "Give the time of a trace's C callables to their callers",
     OPTION(option_flag, struct report_options, view.no_libcalls)},
    {"no-event", 0, NULL, "Give the time of a trace's collections to what they interrupted",
     OPTION(option_flag, struct report_options, view.no_collections)},
    COLOUR_FLAG(struct report_options, view.colour),
    ACCEPTED_FLAG("no-sched", "time off the CPU has no row"),
    ACCEPTED_FLAG("srcline", "each row has its source line"),
    ACCEPTED_FLAG("avg-total", "each row of a trace has its mean, min and max"),
    NO_PAGER_FLAG,
    {0},
};

/* Here --gil is the report. It comes before the view flag of that name, which stays as -g. */
static const struct cli_option topic_options[] = {
    {"waits", 0, NULL, "Show which peer, file, pipe or lock each line waited on",
     OPTION(option_flag, struct report_options, waits)},
    {"locks", 0, NULL, "Show who waited for a lock, and behind which line",
     OPTION(option_flag, struct report_options, locks)},
    {"gil", 0, NULL, "Show who waited for the GIL, or for a stopped world, and behind whom",
     OPTION(option_flag, struct report_options, gil)},
    {"gc", 0, NULL, "Show garbage collections, and what set them off",
     OPTION(option_flag, struct report_options, gc)},
    {"tasks", 0, NULL, "Show asyncio's tasks, and stalls of the event loop",
     OPTION(option_flag, struct report_options, tasks)},
    {"stall", 0, "TIME", "The shortest stall for --tasks (default: 20ms)",
     OPTION(option_duration, struct report_options, stall_ns)},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "Show where the time went, by function, line or call path",
    .usage = "[FILE...] [--tree | --callers FUNC] [--lines] [OPTIONS]\n"
             "[FILE...] --waits | --locks | --gil [OPTIONS]\n"
             "[FILE...] --gc | --tasks | --memory [OPTIONS]",
    .description =
        "Shows where the time of FILE (default: " DEFAULT_CAPTURE_PATH ") went. Self "
        "time is spent in a function itself or in hidden frames below it. Total time "
        "adds all that it calls, and counts a recursion once. For a trace it also shows calls and "
        "their mean, shortest and longest durations; --mode asks for its samples instead.",
    .examples = "pyweft report --sort total\n"
                "pyweft report --callers PyOS_string_to_double --lines\n"
                "pyweft report run.weft --tree --mode wall --frames python",
    .operands = OPERANDS_MANY,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Waiting", topic_options, 0},
            {"Before and after", diff_flags, offsetof(struct settings, diff)},
            {"In CI", gate_options, 0},
            {"View", view_flags, offsetof(struct settings, report.view)},
            {"Part of the capture", selection_flags, offsetof(struct settings, report.view)},
            {"Filters for a trace", long_filter_flags,
             offsetof(struct settings, report.view.rules)},
            {"As in uftrace", uftrace_options, 0},
            {0},
        },
    .run = run,
};

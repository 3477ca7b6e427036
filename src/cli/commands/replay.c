#include "report/replay.h"
#include "base/cleanup.h"
#include "cli/files.h"
#include "cli/flags/filter.h"
#include "cli/flags/uftrace.h"
#include "cli/flags/view.h"
#include "cli/parser.h"

static struct error *show_replay(const char *operand, struct replay_options *options)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_capture_operand(operand, &capture));
    if (!capture_is_trace(&capture)) {
        return error_cure(error_new("%s holds samples, not calls", capture.path),
                          "use 'pyweft report --tree', or record with 'pyweft trace'");
    }
    TRY(filter_flags_check(&options->view.rules, &capture));
    view_flags_check(&options->view, &capture);
    return replay_print(&capture, options);
}

static int run(const struct command *command, char **argv)
{
    struct replay_options settings = {.fields = REPLAY_DEFAULT_FIELDS};
    char **operands = command_parse(command, argv, &settings);
    check_usage(call_rules_compile(&settings.view.rules));
    struct error *error = show_replay(operands[0], &settings);
    view_options_deinit(&settings.view);
    return command_finish(error);
}

static struct error *option_replay_fields(const struct cli_option *option, const char *text,
                                          void *field)
{
    (void)option;
    return replay_parse_fields(text, field);
}

#define SETTING(parser, field) OPTION(parser, struct replay_options, field)

static const struct cli_option options[] = {
    DATA_FLAG,
    {"output-fields", 'f', "FIELDS",
     "Columns: a list of duration, tid, addr, time, delta, elapsed, task and module; +LIST adds to "
     "the first two, which are the default; all; none",
     SETTING(option_replay_fields, fields)},
    {"srcline", 0, NULL, "Show where each function is defined", SETTING(option_flag, source_lines)},
    {"full-filenames", 0, NULL, "Show whole paths with --srcline",
     SETTING(option_flag, view.full_filenames)},
    {"no-args", 0, NULL, "Leave arguments and results out", SETTING(option_flag, no_arguments)},
    {"no-event", 0, NULL, "Leave out lines, and events such as linux:schedule",
     SETTING(option_flag, no_events)},
    {"no-sched", 0, NULL, "Leave out linux:schedule", SETTING(option_flag, view.no_schedule)},
    {"no-libcall", 0, NULL, "Leave out the C callables that Python calls",
     SETTING(option_flag, view.no_libcalls)},
    {"no-merge", 0, NULL, "Give every exit a line of its own", SETTING(option_flag, no_merge)},
    COLOUR_FLAG(struct replay_options, view.colour),
    {"no-pager", 0, NULL, "Write straight to a terminal, not through $PAGER or less",
     SETTING(option_flag, no_pager)},
    {0},
};

static const struct cli_option part_options[] = {
    {"time-range", 'r', "A~B",
     "Only calls that reach into this time, from the start of the recording or as -f time shows "
     "it: 1.5~4, 200ms~",
     SETTING(option_range, view.range)},
    {"pid", 0, "PID", "Only this process", SETTING(option_count, view.pid)},
    {"tid", 0, "TID,...", "Only these threads", SETTING(option_tids, view.tids)},
    {"frames", 0, "LEVEL",
     "all (default), mixed, extensions, leaf or python, as in 'pyweft report'",
     SETTING(option_frames, view), .choices = frame_level_names},
    {"show", 0, "GLOB,...", "Add functions to that level by NAME[@MODULE]; repeatable",
     SETTING(option_patterns, view.show)},
    {0},
};

const struct command replay_command = {
    .name = "replay",
    .summary = "Show traced calls in order, indented, with their durations",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Shows the calls that 'pyweft trace' wrote to FILE (default: " DEFAULT_CAPTURE_PATH
        "), those of all threads in one time order. The filters mean the same as when tracing.",
    .examples = "pyweft replay -t 1ms\n"
                "pyweft replay -F parse -D 3 --srcline\n"
                "pyweft replay -C 'loads@json/*' -f +elapsed -r 2s~2.5s",
    .operands = OPERANDS_ONE,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Filters", filter_flags, offsetof(struct replay_options, view.rules)},
            {"Part of the capture", part_options, 0},
            {0},
        },
    .run = run,
};

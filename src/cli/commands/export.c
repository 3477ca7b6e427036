#include "export/export.h"
#include "base/cleanup.h"
#include "cli/files.h"
#include "cli/flags/diff.h"
#include "cli/flags/filter.h"
#include "cli/flags/format.h"
#include "cli/flags/uftrace.h"
#include "cli/flags/view.h"
#include "cli/inputs.h"
#include "cli/parser.h"

struct settings {
    const char *format, *output;
    struct diff_settings diff;
    struct view_options view;
};

static struct error *export(char **operands, const struct export_format *format,
                            struct settings *settings)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_view_operands(operands, &settings->view, &capture));
    cleanup(comparison_deinit) struct comparison comparison = {0};
    if (settings->diff.base)
        TRY(comparison_open(&settings->diff, &capture, &settings->view, &comparison));
    const char *path =
        settings->output && strcmp(settings->output, "-") != 0 ? settings->output : NULL;
    return export_to_path(format, &capture, &settings->view,
                          settings->diff.base ? &comparison.diff : NULL, path);
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {0};
    char **operands = command_parse(command, argv, &settings);
    diff_flags_finish(command, &settings.diff, &settings.view);
    check_usage(call_rules_compile(&settings.view.rules));
    const struct export_format *format =
        choose_export_format(command, settings.format, settings.output);
    if (!format)
        format_error(command, "choose a format");
    if (!format->write && (!settings.output || strcmp(settings.output, "-") == 0))
        usage_error(command, "%s is a directory: name it with -o", format->name);
    if (settings.diff.base && format->write != export_flamegraph && format->write != export_page)
        usage_error(command, "only a flame graph or a page shows --diff");
    struct error *error = export(operands, format, &settings);
    view_options_deinit(&settings.view);
    return command_finish(error);
}

static void put_formats(struct buffer *out)
{
    for (const struct export_format *format = export_formats; format->name; format++) {
        buffer_printf(out, "%s %s%s%s (%s%s)", format == export_formats ? ":" : ",", format->name,
                      format->alias ? " or " : "", format->alias ? format->alias : "",
                      format->extensions[0], format->write ? "" : ", a directory");
    }
}

static const struct cli_option options[] = {
    {"format", 'f', "FORMAT", "What to write (default: by the extension of OUT)",
     OPTION(option_text, struct settings, format), .put_more_help = put_formats},
    {"output", 'o', "OUT", "The file to write (default: standard output)",
     OPTION(option_text, struct settings, output)},
    {"no-libcall", 0, NULL, "Leave out the C callables of a trace",
     OPTION(option_flag, struct settings, view.no_libcalls)},
    NO_PAGER_FLAG,
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Convert a capture to a flame graph or another format",
    .usage = "[FILE...] [-f FORMAT] [-o OUT] [OPTIONS]",
    .description = "Converts FILE (default: " DEFAULT_CAPTURE_PATH "), as the view flags show it.",
    .examples = "pyweft export -o profile.svg\n"
                "pyweft export run.weft -f folded --frames python --mode wall",
    .operands = OPERANDS_MANY,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Before and after", diff_flags, offsetof(struct settings, diff)},
            {"View", view_flags, offsetof(struct settings, view)},
            {"Part of the capture", selection_flags, offsetof(struct settings, view)},
            {"Filters for a trace", long_filter_flags, offsetof(struct settings, view.rules)},
            {0},
        },
    .run = run,
};

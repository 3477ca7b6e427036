#include "report/explain.h"
#include "base/cleanup.h"
#include "cli/files.h"
#include "cli/flags/view.h"
#include "cli/inputs.h"
#include "cli/parser.h"

static struct error *show(char **operands, struct explain_options *options)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_view_operands(operands, &options->view, &capture));
    return explain_print(&capture, options);
}

static int run(const struct command *command, char **argv)
{
    struct explain_options options = {.limit = UINT32_MAX};
    char **operands = command_parse(command, argv, &options);
    if (options.limit == UINT32_MAX && !options.json)
        options.limit = EXPLAIN_ROWS;
    struct error *error = show(operands, &options);
    view_options_deinit(&options.view);
    return command_finish(error);
}

static const struct cli_option options[] = {
    {"limit", 'n', "ROWS", "Show this many lines, or all for 0 (default: 8 in text)",
     OPTION(option_whole, struct explain_options, limit)},
    {"json", 0, NULL, "Write JSON", OPTION(option_flag, struct explain_options, json)},
    {0},
};

const struct command explain_command = {
    .name = "explain",
    .summary = "Show which of your lines are slow, and why",
    .usage = "[FILE...] [OPTIONS]",
    .description =
        "Shows the lines of your own code in FILE (default: " DEFAULT_CAPTURE_PATH ") with their "
        "source, what each spends its time in, and findings such as garbage collection or a slow "
        "peer. Time belongs to the innermost line of your own in its stack. Your own code is what "
        "is "
        "outside the standard library and installed packages, and a tool that you ran.",
    .examples = "pyweft explain\n"
                "pyweft explain --mode active\n"
                "pyweft explain run.weft --own myapp --json",
    .operands = OPERANDS_MANY,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"View", view_flags, offsetof(struct explain_options, view)},
            {"Part of the capture", selection_flags, offsetof(struct explain_options, view)},
            {0},
        },
    .run = run,
};

#include "report/info.h"
#include "base/cleanup.h"
#include "cli/files.h"
#include "cli/flags/uftrace.h"
#include "cli/parser.h"

static struct error *show_info(const char *operand, const struct info_options *settings)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_capture_operand(operand, &capture));
    return info_print(&capture, settings);
}

static int run(const struct command *command, char **argv)
{
    struct info_options settings = {0};
    char **operands = command_parse(command, argv, &settings);
    return command_finish(show_info(operands[0], &settings));
}

static const struct cli_option options[] = {
    {"all", 0, NULL,
     "List every process, thread, module and unpatched function, not only the first 20 of each",
     OPTION(option_flag, struct info_options, all)},
    {"json", 0, NULL, "Write JSON, with whole lists",
     OPTION(option_flag, struct info_options, json)},
    DATA_FLAG,
    COLOUR_FLAG(struct info_options, colour),
    NO_PAGER_FLAG,
    {0},
};

const struct command info_command = {
    .name = "info",
    .summary = "Show what a capture holds and what was lost",
    .usage = "[FILE] [--json]",
    .description = "Shows how FILE (default: " DEFAULT_CAPTURE_PATH ") was recorded, what was "
                   "lost and why, and its processes, threads and modules.",
    .operands = OPERANDS_ONE,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .run = run,
};

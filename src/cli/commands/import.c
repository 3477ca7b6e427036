#include "import/import.h"

#include "base/cleanup.h"
#include "cli/files.h"
#include "cli/flags/format.h"
#include "cli/flags/symbol.h"
#include "cli/parser.h"
#include "report/summary.h"

struct settings {
    const char *output;
    bool quiet;
    struct naming_options naming;
};

static struct error *import(const char *profile, const struct settings *settings)
{
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(open_capture_output(settings->output, &file));
    TRY(import_gperftools(strcmp(profile, "-") == 0 ? "/dev/stdin" : profile, file.fd,
                          settings->output, &settings->naming));
    TRY(capture_output_commit(&file));
    if (settings->quiet)
        return NULL;

    cleanup(capture_deinit) struct capture capture = {0};
    TRY(capture_open_fd(file.fd, &capture));
    summary_print(&capture, &(struct view_options){0}, file.path, NULL);
    return NULL;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.output = DEFAULT_CAPTURE_PATH};
    char **operands = command_parse(command, argv, &settings);
    if (!operands[0])
        usage_error(command, "name the profile to import");
    refuse_export_name(command, settings.output);
    struct error *error = import(operands[0], &settings);
    vector_deinit(&settings.naming.debug_directories);
    return command_finish(error);
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "The capture to write (default: " DEFAULT_CAPTURE_PATH ")",
     OPTION(option_text, struct settings, output)},
    {"quiet", 'q', NULL, "Print no summary", OPTION(option_flag, struct settings, quiet)},
    {0},
};

const struct command import_command = {
    .name = "import",
    .summary = "Make a capture of a gperftools CPU or heap profile",
    .usage = "PROFILE [--debug-dir DIR] [-o OUT]",
    .description =
        "Reads a profile of gperftools' libprofiler or tcmalloc, and names its frames as "
        "'record' does. It needs the binaries that were profiled: where they were, or "
        "in a DIR.",
    .examples = "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=cpu.prof python app.py\n"
                "pyweft import cpu.prof\n"
                "pyweft import app.0001.heap",
    .operands = OPERANDS_ONE,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Symbols", symbol_flags, offsetof(struct settings, naming.debug_directories)},
            {0},
        },
    .run = run,
};

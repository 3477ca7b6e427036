#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/units.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "cli/parser.h"

#define DEFAULT_OUTPUT "merged.weft"

struct settings {
    const char *output;
    bool quiet;
};

static struct error *write_merged(char **paths, const char *output_path)
{
    cleanup(output_file_deinit) struct output_file output = {0};
    TRY(open_capture_output(output_path, &output));
    cleanup(merge_deinit) struct merge merge = {.writer =
                                                    capture_writer_create(output.fd, output_path)};
    struct error *error = merge_files(&merge, paths);
    capture_writer_destroy(merge.writer);
    TRY(error);
    TRY(capture_output_commit(&output));
    size_t count = 0;
    while (paths[count])
        count++;
    log_info("wrote %s: %zu %s over %s", output.path, count, plural(count, "capture", "captures"),
             format_duration(merge.end_ns - merge.session.start_ns).text);
    return NULL;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.output = DEFAULT_OUTPUT};
    char **paths = command_parse(command, argv, &settings);
    if (!*paths)
        usage_error(command, "name the captures to merge");
    log_set_level(settings.quiet ? LOG_WARNING : LOG_INFO);
    return command_finish(write_merged(paths, settings.output));
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "The capture to write (default " DEFAULT_OUTPUT ")",
     OPTION(option_text, struct settings, output)},
    {"quiet", 'q', NULL, "Print only warnings and errors",
     OPTION(option_flag, struct settings, quiet)},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "Join the captures of ranks or hosts, or those of a watch",
    .usage = "FILE... [-o OUT]",
    .description = "Puts the samples, events and traced calls of all the captures on one wall "
                   "clock. Each process keeps its host and its rank. An older OUT is kept as "
                   "OUT.old.",
    .examples = "pyweft merge rank-*.weft -o job.weft\n"
                "pyweft merge profiles/20260314T09*.weft",
    .operands = OPERANDS_MANY,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .run = run,
};

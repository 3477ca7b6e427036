#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/units.h"
#include "cli/files.h"
#include "cli/flags/format.h"
#include "cli/flags/view.h"
#include "cli/inputs.h"
#include "cli/parser.h"

#define DEFAULT_OUTPUT "merged.weft"

struct settings {
    const char *output;
    struct clock_range clock;
    bool quiet;
};

static struct error *write_merged(char **operands, const struct clock_range *clock,
                                  const char *output_path)
{
    cleanup(path_list_deinit) path_list paths = {0};
    TRY(choose_captures(operands, clock, &paths));
    cleanup(output_file_deinit) struct output_file output = {0};
    TRY(open_capture_output(output_path, &output));
    cleanup(merge_deinit) struct merge merge = {.writer =
                                                    capture_writer_create(output.fd, output_path)};
    struct error *error = merge_files(&merge, paths.data);
    capture_writer_destroy(merge.writer);
    TRY(error);
    TRY(capture_output_commit(&output));
    size_t count = paths.size - 1;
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
    refuse_export_name(command, settings.output);
    log_set_level(settings.quiet ? LOG_WARNING : LOG_INFO);
    return command_finish(write_merged(paths, &settings.clock, settings.output));
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "The capture to write (default " DEFAULT_OUTPUT ")",
     OPTION(option_text, struct settings, output)},
    {"from", 0, "TIME", "Only the captures that reach past this time of the clock, such as 12:03",
     OPTION(option_clock, struct settings, clock.from)},
    {"to", 0, "TIME", "Only those that begin before this time",
     OPTION(option_clock, struct settings, clock.to)},
    {"for", 0, "TIME", "Only those within this long after --from, or else before --to or the end",
     OPTION(option_duration, struct settings, clock.for_ns)},
    {"quiet", 'q', NULL, "Print only warnings and errors",
     OPTION(option_flag, struct settings, quiet)},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "Join the captures of ranks or hosts, or those of a watch",
    .usage = "FILE... [-o OUT]",
    .description = "Puts the samples, events and traced calls of all the captures on one wall "
                   "clock. A FILE may be the directory of a watch. Each process keeps its host and "
                   "its rank. An older OUT is kept as "
                   "OUT.old.",
    .examples = "pyweft merge rank-*.weft -o job.weft\n"
                "pyweft merge profiles --to 12:00 --for 10m -o before.weft",
    .operands = OPERANDS_MANY,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .run = run,
};

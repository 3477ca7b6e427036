#include "base/cleanup.h"
#include "base/log.h"
#include "capture/write/output.h"
#include "cli/files.h"
#include "cli/flags/symbol.h"
#include "cli/flags/view.h"
#include "cli/parser.h"
#include "cli/recording_outputs.h"
#include "cli/target.h"
#include "record/symbols.h"

struct settings {
    struct target_settings target;
    const char *output, *format;
    bool quiet, verbose;
    struct naming_options naming;
    struct view_options view;
};

#define SETTING(parser, field) OPTION(parser, struct settings, field)

static const struct cli_option options[] = {
    {"output", 'o', "FILE",
     "The capture (default " DEFAULT_CAPTURE_PATH "), or a file to export to",
     SETTING(option_text, output)},
    {"format", 'f', "FORMAT", "Also export, as 'pyweft export' would",
     SETTING(option_text, format)},
    {"no-symbolize", 0, NULL, "Leave lines, inlined frames and debug files to 'pyweft symbolize'",
     SETTING(option_flag, naming.jit_only)},
    {"quiet", 'q', NULL, "Print only warnings and errors", SETTING(option_flag, quiet)},
    {"hideprogress", 0, NULL, "Show no progress on a terminal",
     SETTING(option_flag, target.recording.hide_progress)},
    {"verbose", 'v', NULL, "Print details that help to find a fault",
     SETTING(option_flag, verbose)},
    {0},
};

static struct error *record(const struct settings *settings, char **command_line,
                            struct recording_outputs *outputs, struct target *target)
{
    cleanup(recording_deinit) struct recording recording = {.output = &outputs->capture};
    TRY(target_check(target, &settings->target, &recording));
    TRY(recording_outputs_open(outputs));
    TRY(target_prepare(target, command_line));
    if (*command_line)
        recording_outputs_settle(outputs, target->launch.pid);
    TRY(recording_run(&recording));
    TRY(capture_output_check(recording.output));
    TRY(recording_add_symbols(&recording, &settings->naming));
    return recording_outputs_finish(outputs, &settings->view, settings->quiet);
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.target.recording.takes_marks = true};
    char **command_line = target_command(command_parse(command, argv, &settings));
    target_settings_finish(command, &settings.target, command_line);
    log_set_level(settings.verbose ? LOG_DEBUG : settings.quiet ? LOG_WARNING : LOG_INFO);
    fill_closed_streams();

    cleanup(recording_outputs_deinit) struct recording_outputs outputs = {0};
    cleanup(target_deinit) struct target target = TARGET_NONE;
    recording_outputs_name(
        &outputs, command, settings.output, settings.format,
        recording_discovers(&settings.target.recording) ? getpid() : (pid_t)settings.target.pid);
    struct error *error = record(&settings, command_line, &outputs, &target);
    view_options_deinit(&settings.view);
    pid_list_deinit(&settings.target.other_pids);
    vector_deinit(&settings.naming.debug_directories);
    return target_finish(&target, *command_line, error);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a program's Python, native and kernel stacks",
    .usage = "[OPTION...] -- COMMAND...\n[OPTION...] -p PID",
    .description =
        "Samples every thread of the target and of its children into a capture. An older "
        "capture of that name is kept as FILE.old. In the name, %h is the host, %p the pid, %r the "
        "rank in a distributed job, and %% a percent sign.\n"
        "A capture always holds everything. The view flags shape only the summary and "
        "an export.",
    .examples = "pyweft record -- python3 app.py\n"
                "pyweft record -p 1234 -d 30 -o app.svg",
    .operands = OPERANDS_COMMAND,
    .groups =
        (const struct option_group[]){
            {"Target", target_flags, offsetof(struct settings, target)},
            {"Options", options, 0},
            {"Control", control_flags, offsetof(struct settings, target.recording)},
            {"Symbols", symbol_flags, offsetof(struct settings, naming.debug_directories)},
            {"View", view_flags, offsetof(struct settings, view)},
            {0}},
    .run = run,
};

#include "base/cleanup.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/parser.h"
#include "cli/target.h"

struct settings {
    bool quiet;
    struct target_settings target;
    struct trace_options trace;
};

#define SETTING(parser, field) OPTION(parser, struct settings, field)

static const struct cli_option options[] = {
    {"lttng", 0, NULL, "LTTng-UST tracepoints, of the provider cpython",
     SETTING(option_flag, trace.lttng)},
    {"usdt", 0, NULL, "USDT probes, of the provider python", SETTING(option_flag, trace.usdt)},
    {"pid", 'p', "PID", "Attach to a running process and its workers, until --duration or Ctrl-C",
     SETTING(option_pid, target.pid), .max = INT32_MAX},
    {"duration", 0, "SECONDS", "With -p: take the probes away after this long",
     SETTING(option_duration, target.recording.duration_ns)},
    {"quiet", 'q', NULL, "Print only warnings and errors", SETTING(option_flag, quiet)},
    {0},
};

/* It is a trace that records nothing: pyweft stays to tell each new interpreter its layout. */
static struct error *serve(const struct settings *settings, char **command_line,
                           struct target *target)
{
    cleanup(output_file_deinit) struct output_file nowhere = {0};
    cleanup(recording_deinit) struct recording recording = {.output = &nowhere};
    cleanup(trace_session_destroy) struct trace_session *session = NULL;
    TRY(target_check(target, &settings->target, &recording));
    if (*command_line)
        TRY(preload_check_program(command_line[0]));
    TRY(output_file_open("/dev/null", 0, &nowhere));
    TRY(trace_session_create(&settings->trace, &session));
    TRY(preload_init(&target->preload, session->channel.file.address));
    if (settings->trace.usdt)
        log_info("the USDT probes are in %s", target->preload.agent.path);
    TRY(target_prepare(target, command_line));
    recording.trace = session;
    return recording_run(&recording);
}

static int run(const struct command *command, char **argv)
{
    const directory_list none = {0};
    struct settings settings = {
        .target.recording = {.hide_progress = true, .follow_children = true},
        .trace = {.no_schedule = true, .no_events = true, .debug_directories = &none}};
    char **command_line = target_command(command_parse(command, argv, &settings));
    if (!settings.trace.lttng && !settings.trace.usdt)
        usage_error(command, "choose --lttng, --usdt or both");
    if (!*command_line == !settings.target.pid)
        usage_error(command, "name either a command, as -- COMMAND, or a process, as -p PID");
    if (*command_line && settings.target.recording.duration_ns)
        usage_error(command, "--duration needs -p");
    settings.trace.is_attached = settings.target.pid;
    log_set_level(settings.quiet ? LOG_WARNING : LOG_INFO);
    fill_closed_streams();

    cleanup(target_deinit) struct target target = TARGET_NONE;
    return target_finish(&target, *command_line, serve(&settings, command_line, &target));
}

const struct command probes_command = {
    .name = "probes",
    .summary = "Give a stock interpreter LTTng tracepoints or USDT probes",
    .usage = "[OPTION...] -- COMMAND...\n[OPTION...] -p PID",
    .description =
        "Runs the command so that its interpreters, and those of its children, offer "
        "calls, lines, collections and imports to LTTng, bpftrace or SystemTap. An event "
        "costs nothing until one of those enables it.",
    .examples = "pyweft probes --lttng -- python3 app.py\n"
                "pyweft probes --usdt -p 4242",
    .operands = OPERANDS_COMMAND,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .run = run,
};

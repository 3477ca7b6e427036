#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "analysis/describe.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text/units.h"
#include "capture/write/output.h"
#include "cli/files.h"
#include "cli/flags/filter.h"
#include "cli/flags/native.h"
#include "cli/flags/symbol.h"
#include "cli/flags/uftrace.h"
#include "cli/parser.h"
#include "cli/recording_outputs.h"
#include "cli/target.h"
#include "record/symbols.h"

struct settings {
    const char *output, *format;
    struct target_settings target; /* its rate is 0 without --sample */
    bool quiet, verbose;
    struct trace_options trace;
    struct naming_options naming;
};

static const char *const policies[] = {"wait", "drop", NULL};

static struct error *parse_rate(const struct cli_option *option, const char *text, void *field)
{
    *(uint32_t *)field = DEFAULT_RATE;
    return text ? option_count(option, text, field) : NULL;
}

/* For `record`, -d is the duration. */
static struct error *parse_data(const struct cli_option *option, const char *text, void *field)
{
    bool has_units = isdigit((unsigned char)text[0]) && !text[strspn(text, "0123456789:.hms")];
    if (has_units || parse_duration(text, &(uint64_t){0}) || strcmp(text, "unlimited") == 0)
        return error_new("that reads as a time, but here -d names the capture; use --duration %s, "
                         "or -o %s for a file",
                         text, text);
    return option_text(option, text, field);
}

#define SETTING(parser, field) OPTION(parser, struct settings, field)

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "Attach to a running process and its workers, until --duration or Ctrl-C",
     SETTING(option_pid, target.pid), .max = INT32_MAX},
    {"no-subprocesses", 0, NULL, "With -p: leave out the children that it has already",
     SETTING(option_flag, target.no_subprocesses)},
    {"output", 'o', "FILE",
     "The capture (default " DEFAULT_CAPTURE_PATH
     "), or a file to export to; %h, %p and %r are the host, pid and rank",
     SETTING(option_text, output)},
    {"data", 'd', "FILE", "The same, as uftrace spells it", SETTING(parse_data, output)},
    {"format", 0, "FORMAT", "Also export, as 'pyweft export' would", SETTING(option_text, format)},
    {"duration", 0, "SECONDS", "Stop tracing after this long; the command runs on",
     SETTING(option_duration, target.recording.duration_ns)},
    {"last", 0, "SIZE", "Keep only the newest calls that fit in this much memory, such as 64M",
     SETTING(option_size, trace.last_size)},
    {"auto-args", 'a', NULL, "Record arguments and results",
     SETTING(option_flag, trace.auto_arguments)},
    {"no-libcall", 0, NULL, "Leave out the C callables that Python calls",
     SETTING(option_flag, trace.no_libcalls)},
    {"lines", 0, NULL, "Record each line of Python that runs", SETTING(option_flag, trace.lines)},
    {"no-event", 0, NULL, "Leave out collections, imports, exceptions and audited events",
     SETTING(option_flag, trace.no_events)},
    {"no-sched", 0, NULL, "Leave out the times that threads are off the CPU",
     SETTING(option_flag, trace.no_schedule)},
    {"sample", 0, "[=HZ]", "Also take samples, as 'pyweft record' does (default 997)",
     SETTING(parse_rate, target.rate), .max = RATE_LIMIT},
    {"backend", 0, "NAME", "How --sample samples (default auto: BPF where allowed)",
     SETTING(option_choice, target.recording.backend), .choices = backend_names},
    {"when-full", 0, "POLICY", "What a thread does when pyweft falls behind (default wait)",
     SETTING(option_choice, trace.full_ring), .choices = policies},
    {"no-symbolize", 0, NULL, "Leave native lines and debug files to 'pyweft symbolize'",
     SETTING(option_flag, naming.jit_only)},
    {"quiet", 'q', NULL, "Print only warnings and errors", SETTING(option_flag, quiet)},
    {"verbose", 'v', NULL, "Print details that help to find a fault",
     SETTING(option_flag, verbose)},
    ACCEPTED_FLAG("force", "no program has to be built for tracing"),
    ACCEPTED_FLAG("srcline", "source lines are always recorded"),
    NO_PAGER_FLAG,
    {0},
};

/* The summary would have listed them. */
static struct error *warn_of_losses(const struct output_file *output)
{
    struct stat status;
    if (fstat(output->fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(capture_open_fd(output->fd, &capture));
    warn_of_capture_losses(&capture);
    return NULL;
}

static struct error *trace(const struct settings *settings, char **command_line,
                           struct recording_outputs *outputs, struct target *target)
{
    cleanup(recording_deinit) struct recording recording = {.output = &outputs->capture};
    cleanup(trace_session_destroy) struct trace_session *session = NULL;
    TRY(target_check(target, &settings->target, &recording));
    if (*command_line)
        TRY(preload_check_program(command_line[0]));
    TRY(recording_outputs_open(outputs));
    TRY(trace_session_create(&settings->trace, &session));
    if (*command_line)
        TRY(preload_init(&target->preload, session->channel.file.address));
    TRY(target_prepare(target, command_line));
    if (*command_line)
        recording_outputs_settle(outputs, target->launch.pid);
    recording.trace = session;
    TRY(recording_run(&recording));
    TRY(capture_output_check(recording.output));
    trace_session_destroy(&session);
    TRY(recording_add_symbols(&recording, &settings->naming));
    TRY(recording_outputs_finish(outputs, &(struct view_options){0}, settings->quiet));
    return settings->quiet ? warn_of_losses(&outputs->capture) : NULL;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {.target.recording.takes_marks = true};
    char **command_line = target_command(command_parse(command, argv, &settings));
    if (!*command_line && !settings.target.pid)
        usage_error(command, "name a command to trace, as -- COMMAND, or a process, as -p PID");
    if (*command_line && settings.target.pid)
        usage_error(command, "give -p or a command, not both");
    if (settings.target.no_subprocesses && !settings.target.pid)
        usage_error(command, "--no-subprocesses needs -p");
    settings.trace.is_attached = settings.target.pid;
    if (settings.target.recording.backend && !settings.target.rate)
        usage_error(command, "--backend needs --sample");
    check_usage(call_rules_compile(&settings.trace.rules));
    check_usage(native_rules_compile(&settings.trace.native, settings.trace.rules.syntax));
    settings.trace.debug_directories = &settings.naming.debug_directories;
    cleanup(recording_outputs_deinit) struct recording_outputs outputs = {0};
    recording_outputs_name(&outputs, command, settings.output, settings.format,
                           (pid_t)settings.target.pid);
    settings.target.recording.period_ns =
        settings.target.rate ? NS_PER_S / settings.target.rate : 0;
    settings.target.recording.follow_children = !settings.target.no_subprocesses;
    log_set_level(settings.verbose ? LOG_DEBUG : settings.quiet ? LOG_WARNING : LOG_INFO);
    fill_closed_streams();

    cleanup(target_deinit) struct target target = TARGET_NONE;
    struct error *error = trace(&settings, command_line, &outputs, &target);
    call_rules_deinit(&settings.trace.rules);
    native_rules_deinit(&settings.trace.native);
    vector_deinit(&settings.naming.debug_directories);
    return target_finish(&target, *command_line, error);
}

const struct command trace_command = {
    .name = "trace",
    .summary = "Record every call of a program, Python and native",
    .usage = "[OPTION...] -- COMMAND...\n[OPTION...] -p PID",
    .description =
        "Records each call of a Python function, and of the C callables that Python calls, in "
        "every thread of the command and of its children. An older capture of that name is kept "
        "as FILE.old.\n"
        "Filters mean the same here as in 'pyweft replay'. Given here, they also make the "
        "program faster and the capture smaller.",
    .examples = "pyweft trace -- python3 app.py\n"
                "pyweft trace -a -F handle_request -t 10us -- python3 app.py\n"
                "pyweft trace -P . -D 4 -a -- python3 -c 'print(\"Hello\")'\n"
                "pyweft trace -p 4242 --duration 5\n"
                "pyweft trace --last 64M -- python3 server.py",
    .operands = OPERANDS_COMMAND,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Control", control_flags, offsetof(struct settings, target.recording)},
            {"Native calls", native_flags, offsetof(struct settings, trace.native)},
            {"Filters", filter_flags, offsetof(struct settings, trace.rules)},
            {"Symbols", symbol_flags, offsetof(struct settings, naming.debug_directories)},
            {0}},
    .run = run,
};

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text/text.h"
#include "cli/files.h"
#include "cli/help.h"
#include "cli/parser.h"
#include "cli/py_spy_record.h"
#include "inspect/dump.h"

enum {
    PY_SPY_RATE = 100,
    VALUE_WIDTH = 128, /* for each -l */
};

struct settings {
    struct py_spy_recording recording; /* its target and its view serve all commands */
    struct dump_request dump;
    bool native, subprocesses, idle, gil;
    const char *delay;
};

static struct error *parse_pid(const struct cli_option *option, const char *text, void *field)
{
    if (!starts_with(text, "0x"))
        return option_count(option, text, field);
    char *end;
    auto_free char *decimal = xasprintf("%llu", strtoull(text, &end, 16));
    return option_count(option, *end ? text : decimal, field);
}

static struct error *parse_locals(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    *(size_t *)field += VALUE_WIDTH;
    return NULL;
}

#define SETTING(parser, field) OPTION(parser, struct settings, field)

static const struct cli_option common_options[] = {
    {"pid", 'p', "PID", "A running process, in decimal or as 0xHEX",
     SETTING(parse_pid, recording.target.pid), .max = INT32_MAX},
    {"subprocesses", 's', NULL, "Include its descendants", SETTING(option_flag, subprocesses)},
    {"native", 'n', NULL, "Add the frames of extensions and libraries",
     SETTING(option_flag, native)},
    {"nonblocking", 0, NULL, "Never stop the target",
     SETTING(option_flag, recording.target.recording.nonblocking)},
    {"full-filenames", 0, NULL, "Show whole paths",
     SETTING(option_flag, recording.view.full_filenames)},
    {0},
};

static const struct cli_option sampling_options[] = {
    {"rate", 'r', "HZ", "Samples a second (default 100)",
     SETTING(option_count, recording.target.rate), .max = RATE_LIMIT},
    {"idle", 'i', NULL, "Count waiting threads too", SETTING(option_flag, idle)},
    {"gil", 'g', NULL, "Count only the GIL's holder", SETTING(option_flag, gil)},
    {0},
};

static const struct cli_option record_options[] = {
    {"output", 'o', "FILE", "The file to write (default: named after the target and the time)",
     SETTING(option_text, recording.output)},
    {"format", 'f', "FORMAT", "flamegraph (default), raw, speedscope or chrometrace",
     SETTING(option_choice, recording.format), .choices = py_spy_formats},
    {"duration", 'd', "SECONDS", "Stop after this long, and end a launched command",
     SETTING(option_limit, recording.target.recording.duration_ns)},
    {"function", 'F', NULL, "Give each frame its function's first line",
     SETTING(option_flag, recording.view.first_lines)},
    {"nolineno", 0, NULL, "Leave line numbers out", SETTING(option_flag, recording.view.no_lines)},
    {"threads", 't', NULL, "Start each stack with its thread",
     SETTING(option_flag, recording.view.threads)},
    {"capture", 0, NULL, "Show the command's output only if it fails",
     SETTING(option_flag, recording.captures_output)},
    {"hideprogress", 0, NULL, "Show no progress on a terminal",
     SETTING(option_flag, recording.target.recording.hide_progress)},
    {0},
};

static const struct cli_option top_options[] = {
    {"delay", 0, "SECONDS", "The time between updates (default 1)", SETTING(option_text, delay)},
    {0},
};

static const struct cli_option dump_options[] = {
    {"core", 'c', "FILE", "A core file", SETTING(option_text, dump.core)},
    {"locals", 'l', NULL, "Show local variables; repeat it for longer values",
     SETTING(parse_locals, dump.dump.value_width)},
    {"json", 'j', NULL, "Print JSON", SETTING(option_flag, dump.json)},
    {0},
};

#define COMMON                                                                                     \
    {                                                                                              \
        "Options", common_options, 0                                                               \
    }
#define SAMPLING                                                                                   \
    {                                                                                              \
        "For record and top", sampling_options, 0                                                  \
    }
#define RECORD                                                                                     \
    {                                                                                              \
        "For record", record_options, 0                                                            \
    }
#define TOP                                                                                        \
    {                                                                                              \
        "For top", top_options, 0                                                                  \
    }
#define DUMP                                                                                       \
    {                                                                                              \
        "For dump", dump_options, 0                                                                \
    }

static int run_record(const struct command *command, struct settings *settings, char **operands)
{
    struct py_spy_recording *recording = &settings->recording;
    recording->target.no_subprocesses = !settings->subprocesses;
    recording->view.processes = recording->view.command_line = settings->subprocesses;
    target_settings_finish(command, &recording->target, operands);
    log_set_level(LOG_WARNING);
    fill_closed_streams();
    return py_spy_record(recording, operands);
}

/* Only people read it, so it is pyweft's own, with py-spy's defaults. */
static int run_top(const struct command *command, struct settings *settings, char **operands)
{
    (void)command;
    const struct target_settings *target = &settings->recording.target;
    const struct view_options *view = &settings->recording.view;
    auto_free char *rate = xasprintf("--rate=%u", target->rate);
    auto_free char *pid = xasprintf("--pid=%u", target->pid);
    const char *const words[] = {
        rate,
        "--frames",
        frame_level_names[view->frames],
        "--mode",
        view_mode_names[view->mode],
        "--delay",
        settings->delay,
        target->pid ? pid : NULL,
        settings->subprocesses ? NULL : "--no-subprocesses",
        target->recording.nonblocking ? "--nonblocking" : NULL,
        view->full_filenames ? "--full-filenames" : NULL,
        "--",
    };
    auto_vector VECTOR(char *) argv = {0};
    vector_push(&argv, NULL); /* the word before the operands has to be free */
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (words[i])
            vector_push(&argv, (char *)words[i]);
    }
    do
        vector_push(&argv, *operands);
    while (*operands++);
    return top_command.run(&top_command, argv.data + 1);
}

static int run_dump(const struct command *command, struct settings *settings, char **operands)
{
    (void)operands;
    struct dump_request *request = &settings->dump;
    request->pid = settings->recording.target.pid;
    if (!request->pid == !request->core)
        usage_error(command, "name one target: -p PID, or -c CORE");
    request->view = settings->recording.view;
    request->view.command_line = true;
    request->dump.follow_children = settings->subprocesses;
    request->dump.nonblocking = settings->recording.target.recording.nonblocking;
    request->dump.naming.jit_only = !settings->native;
    return command_finish(dump_print(request));
}

static const struct subcommand {
    const char *name;
    enum operand_kind operands;
    struct option_group groups[4];
    int (*run)(const struct command *command, struct settings *settings, char **operands);
} subcommands[] = {
    {"record", OPERANDS_COMMAND, {COMMON, SAMPLING, RECORD}, run_record},
    {"top", OPERANDS_COMMAND, {COMMON, SAMPLING, TOP}, run_top},
    {"dump", OPERANDS_NONE, {COMMON, DUMP}, run_dump},
};

static int run_subcommand(const struct subcommand *subcommand, char **argv)
{
    struct command command = py_spy_command;
    command.operands = subcommand->operands;
    command.groups = subcommand->groups;
    struct settings settings = {.recording.target.rate = PY_SPY_RATE, .delay = "1"};
    char **operands = command_parse(&command, argv, &settings);

    struct view_options *view = &settings.recording.view;
    view->like_py_spy = view->no_source = true;
    view->frames = settings.native ? FRAMES_EXTENSIONS : FRAMES_PYTHON;
    view->mode = settings.gil ? MODE_GIL : settings.idle ? MODE_WALL : MODE_CPU;
    pattern_list_add(&view->hide, "@kernel");
    int status = subcommand->run(&command, &settings, operands);
    view_options_deinit(view);
    return status;
}

static int run(const struct command *command, char **argv)
{
    const char *word = *argv ? *argv : "";
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++) {
        if (strcmp(word, subcommands[i].name) == 0)
            return run_subcommand(&subcommands[i], argv + 1);
    }
    if (asks_for_help(word))
        return help_show_command(command);
    if (!asks_for_version(word))
        usage_error(command, "expected record, top or dump");
    return help_show_version("py-spy 0.4.2 as provided by ");
}

const struct command py_spy_command = {
    .name = "py-spy",
    .summary = "Stand in for py-spy, with its defaults and its output",
    .usage = "record | top [OPTION...] -p PID\n"
             "record | top [OPTION...] -- COMMAND...\n"
             "dump [OPTION...] -p PID | -c CORE",
    .description = "Behaves as py-spy 0.4 does, for the scripts and programs that run it. This is "
                   "also what pyweft does when it is called through a link named py-spy.",
    .examples = "pyweft py-spy dump -p 0x4d2 --json\n"
                "pyweft py-spy record -o profile.svg -- python3 app.py",
    .operands = OPERANDS_COMMAND,
    .groups = (const struct option_group[]){COMMON, SAMPLING, RECORD, TOP, DUMP, {0}},
    .run = run,
};

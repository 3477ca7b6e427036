#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "cli/files.h"
#include "cli/flags/diff.h"
#include "cli/flags/filter.h"
#include "cli/flags/view.h"
#include "cli/inputs.h"
#include "cli/parser.h"
#include "export/export.h"

struct settings {
    const char *output;
    bool no_open;
    struct diff_settings diff;
    struct view_options view;
};

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* The browser may run on for long, so it gets a session of its own and none of pyweft's streams. */
static void open_on_desktop(const char *path)
{
    auto_free char *whole_path = realpath(path, NULL);
    if (!whole_path || !(is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")))
        return;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    char *argv[] = {"xdg-open", whole_path, NULL};
    pid_t pid;
    int failure = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (failure)
        log_warning("cannot run xdg-open: %s; open %s in a browser", strerror(failure), path);
}

static char *output_path(const char *operand, const char *output)
{
    if (output)
        return xstrdup(strcmp(output, "-") == 0 ? "/dev/stdout" : output);
    if (!operand || !ends_with(operand, ".weft"))
        return xstrdup("profile.html");
    return xasprintf("%.*s.html", (int)(strlen(operand) - strlen(".weft")), operand);
}

static struct error *write_page(char **operands, struct settings *settings)
{
    cleanup(capture_deinit) struct capture capture = {0};
    TRY(open_view_operands(operands, &settings->view, &capture));
    cleanup(comparison_deinit) struct comparison comparison = {0};
    if (settings->diff.base)
        TRY(comparison_open(&settings->diff, &capture, &settings->view, &comparison));
    auto_free char *path =
        output_path(operands[0] && !operands[1] ? operands[0] : NULL, settings->output);
    const struct export_format *format = export_format_by_name("html");
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(export_output_open(format, path, &file));
    bool in_place = file.named;
    unsigned contents;
    TRY(export_to_file(format, &capture, &settings->view,
                       settings->diff.base ? &comparison.diff : NULL, &file, &contents));
    if (in_place)
        return NULL;

    cleanup(buffer_deinit) struct buffer description = {0};
    export_output_describe(&file, contents, &description);
    log_info("wrote %s", buffer_str(&description).data);
    if (!settings->no_open)
        open_on_desktop(path);
    return NULL;
}

static int run(const struct command *command, char **argv)
{
    struct settings settings = {0};
    char **operands = command_parse(command, argv, &settings);
    diff_flags_finish(command, &settings.diff, &settings.view);
    check_usage(call_rules_compile(&settings.view.rules));
    struct error *error = write_page(operands, &settings);
    view_options_deinit(&settings.view);
    return command_finish(error);
}

static const struct cli_option options[] = {
    {"output", 'o', "OUT", "The file to write (default: FILE's name with .html)",
     OPTION(option_text, struct settings, output)},
    {"no-open", 0, NULL, "Do not open it in a browser",
     OPTION(option_flag, struct settings, no_open)},
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "Write one HTML page with a flame graph, a timeline, tables and source",
    .usage = "[FILE...] [-o OUT] [OPTIONS]",
    .description =
        "Writes FILE (default: " DEFAULT_CAPTURE_PATH
        ") as a page that needs no server and no network, and opens it where there is a desktop.\n"
        "The page holds every frame and state, so --frames, --show, --hide and --mode only choose "
        "how it starts. It holds the source of the functions that have time, and so is private, "
        "unless you give --no-source.",
    .examples = "pyweft view\n"
                "pyweft view run.weft -o run.html --no-source --time-range 10~20\n"
                "pyweft view after.weft --diff before.weft",
    .operands = OPERANDS_MANY,
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Before and after", diff_flags, offsetof(struct settings, diff)},
            {"View", VIEW_FLAGS_WITHOUT_THREADS, offsetof(struct settings, view)},
            {"Part of the capture", selection_flags, offsetof(struct settings, view)},
            {"Filters for a trace", long_filter_flags, offsetof(struct settings, view.rules)},
            {0},
        },
    .run = run,
};

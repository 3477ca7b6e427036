#include "inspect/dump.h"
#include "cli/flags/symbol.h"
#include "cli/flags/view.h"
#include "cli/parser.h"

enum {
    VALUE_WIDTH = 128,
    VALUE_WIDTH_LIMIT = 1 << 16,
};

static struct error *option_locals(const struct cli_option *option, const char *text, void *field)
{
    (void)option, (void)text;
    size_t *width = field;
    *width = *width ? MIN(*width * 8, VALUE_WIDTH_LIMIT) : VALUE_WIDTH;
    return NULL;
}

#define SETTING(parser, field) OPTION(parser, struct dump_request, field)

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "A running or stopped process", SETTING(option_pid, pid), .max = INT32_MAX},
    {"core", 'c', "FILE",
     "A core file, the kernel's, gcore's or qemu-user's, of any known architecture",
     SETTING(option_text, core)},
    {"sysroot", 0, "DIR", "Where the root directory of a core's process is",
     SETTING(option_directory_name, dump.sysroot)},
    {"locals", 'l', NULL, "Show local variables; repeat it for longer values",
     SETTING(option_locals, dump.value_width)},
    {"json", 'j', NULL, "Print JSON", SETTING(option_flag, json)},
    {"subprocesses", 's', NULL, "Dump its child processes too",
     SETTING(option_flag, dump.follow_children)},
    {"nonblocking", 0, NULL, "Stop no thread; a running one then has only Python frames",
     SETTING(option_flag, dump.nonblocking)},
    {"no-symbolize", 0, NULL, "Read no debug information: quicker, but without native lines",
     SETTING(option_flag, dump.naming.jit_only)},
    {"native", 'n', NULL, "Accepted for py-spy's sake: it is the default", .parse = option_ignored},
    {0},
};

static int run(const struct command *command, char **argv)
{
    struct dump_request settings = {.view.mode = MODE_WALL};
    command_parse(command, argv, &settings);
    if (!settings.pid == !settings.core) {
        usage_error(command, settings.pid ? "give either -p PID or -c CORE, not both"
                                          : "name a target: -p PID, or -c CORE");
    }
    if (settings.dump.sysroot && !settings.core)
        usage_error(command, "--sysroot is for a core: a live process's root is known");
    struct error *error = dump_print(&settings);
    view_options_deinit(&settings.view);
    vector_deinit(&settings.dump.naming.debug_directories);
    return command_finish(error);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Show what every thread is doing now",
    .usage = "[OPTION...] -p PID\n[OPTION...] -c CORE",
    .description =
        "Prints each thread's name, state and stack, innermost frame first, and which "
        "threads wait on the same lock. A deadlock comes first. Here the default --mode is wall.\n"
        "Running threads are stopped for a moment. Blocked ones are not woken.",
    .examples = "pyweft dump -p 1234 --locals\n"
                "pyweft dump -c core --frames python",
    .groups =
        (const struct option_group[]){
            {"Options", options, 0},
            {"Symbols", symbol_flags, offsetof(struct dump_request, dump.naming.debug_directories)},
            {"View", view_flags, offsetof(struct dump_request, view)},
            {0}},
    .run = run,
};

#include "inspect/heap.h"
#include "cli/flags/symbol.h"
#include "cli/parser.h"

enum {
    TEXT_ROWS = 12
};

#define LIMIT_UNSET UINT32_MAX
#define SETTING(parser, field) OPTION(parser, struct heap_request, field)

static const struct cli_option options[] = {
    {"pid", 'p', "PID", "A running or stopped process", SETTING(option_pid, pid), .max = INT32_MAX},
    {"core", 'c', "FILE", "A core file, the kernel's or gcore's", SETTING(option_text, core)},
    {"sysroot", 0, "DIR", "Where the root directory of a core's process is",
     SETTING(option_directory_name, sysroot)},
    {"why", 0, "TYPE", "Show the commonest paths to the objects of this type",
     SETTING(option_text, why)},
    {"output", 'o', "FILE", "Also save a snapshot, which only you can read",
     SETTING(option_text, output)},
    {"diff", 0, "BASE", "Show what has grown since this snapshot", SETTING(option_text, base)},
    {"capture", 0, "FILE",
     "Add where objects were allocated, from a --memory capture of the process",
     SETTING(option_text, capture)},
    {"limit", 'n', "ROWS", "Show this many rows of each table, or all for 0 (default: 12 in text)",
     SETTING(option_whole, limit), .max = INT32_MAX},
    {"json", 'j', NULL, "Print JSON", SETTING(option_flag, json)},
    {"objects", 0, NULL, "Print every object and its references instead, as JSON Lines",
     SETTING(option_flag, objects)},
    {"full-keys", 0, NULL, "Do not shorten the keys in paths, though they may be secrets",
     SETTING(option_flag, full_keys)},
    {"max-memory", 0, "SIZE",
     "Refuse a heap that needs more than this (default: what is available)",
     SETTING(option_size, max_memory)},
    {0},
};

static int run(const struct command *command, char **argv)
{
    struct heap_request settings = {.limit = LIMIT_UNSET};
    settings.snapshot = command_parse(command, argv, &settings)[0];
    int targets = !!settings.pid + !!settings.core + !!settings.snapshot;
    if (targets != 1) {
        usage_error(command, targets ? "give only one of -p PID, -c CORE and SNAPSHOT"
                                     : "name a target: -p PID, -c CORE, or a SNAPSHOT");
    }
    if (settings.sysroot && !settings.core)
        usage_error(command, "--sysroot is for a core");
    if (settings.full_keys && settings.snapshot)
        usage_error(command,
                    "give --full-keys when saving: a snapshot has only what was kept then");
    if (!!settings.why + !!settings.base + settings.objects > 1)
        usage_error(command, "give only one of --why, --diff and --objects");
    if (settings.limit == LIMIT_UNSET)
        settings.limit = settings.json ? 0 : TEXT_ROWS;
    return command_finish(heap_print(&settings));
}

const struct command heap_command = {
    .name = "heap",
    .summary = "Show what is in the heap, and what keeps it alive",
    .usage = "[OPTION...] -p PID\n[OPTION...] -c CORE\n[OPTION...] SNAPSHOT",
    .description = "Prints the Python objects by type, the paths that keep most of them alive, and "
                   "how much the allocators hold free.\n"
                   "A process is held while its memory is copied. No code runs in it.",
    .examples = "pyweft heap -p 1234 -o before.heap\n"
                "pyweft heap -p 1234 --diff before.heap\n"
                "pyweft heap -c core --why app.Row",
    .operands = OPERANDS_ONE,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .run = run,
};

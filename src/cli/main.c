#include "base/files/path.h"
#include "cli/command.h"
#include "cli/detach.h"
#include "cli/help.h"
#include "cli/suggest.h"
#include "record/signals.h"

static command_list all_commands = {
    &record_command, &trace_command,  &probes_command,  &top_command,      &watch_command,
    &dump_command,   &heap_command,   &explain_command, &report_command,   &replay_command,
    &view_command,   &export_command, &info_command,    &merge_command,    &symbolize_command,
    &import_command, &doctor_command, &py_spy_command,  &generate_command, NULL,
};

static const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.typed = str_from(name)};
    for (const struct command *const *command = all_commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        suggestion_consider(&suggestion, (*command)->name);
    }
    suggestion_consider(&suggestion, "help");
    if (name[0] == '-')
        usage_error(NULL, "expected a command before %s", name);
    if (suggestion.best)
        usage_error(NULL, "unknown command '%s' (did you mean '%s'?)", name, suggestion.best);
    usage_error(NULL, "unknown command '%s'", name);
}

static int run(const struct command *command, char **argv)
{
    int status = command->run(command, argv);
    return status < 0 ? signals_die_of(-status) : status;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(path_base(argv[0]), py_spy_command.name) == 0)
        return run(&py_spy_command, argv + 1);
    if (argc > 2 && strcmp(argv[1], "--detached") == 0) {
        detach_from_parent();
        argc--, argv++;
    }
    if (argc < 2) {
        help_show_overview(all_commands);
        return EXIT_USAGE;
    }
    if (asks_for_help(argv[1])) {
        if (argc > 3)
            usage_error(NULL, "unexpected argument '%s'", argv[3]);
        if (argc == 2 || asks_for_help(argv[2]))
            return help_show_overview(all_commands);
        return help_show_command(find_command(argv[2]));
    }
    if (asks_for_version(argv[1]))
        return help_show_version("");
    const struct command *command = find_command(argv[1]);
    if (command->describe)
        return command->describe(command, all_commands, argv + 2);
    return run(command, argv + 2);
}

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "cli/files.h"
#include "cli/generate.h"
#include "cli/parser.h"

struct settings {
    const char *directory;
};

static const struct cli_option options[] = {
    {"output", 'o', "DIR", "Where 'man' writes its pages (default .)",
     OPTION(option_text, struct settings, directory)},
    {0},
};

static const struct shell {
    const char *name;
    void (*put)(struct buffer *out, command_list all_commands);
} shells[] = {
    {"bash", put_bash_completion},
    {"zsh", put_zsh_completion},
    {"fish", put_fish_completion},
};

static struct error *write_page(command_list all_commands, const char *directory,
                                const struct command *command)
{
    auto_free char *path =
        xasprintf("%s/pyweft%s%s.1", directory, command ? "-" : "", command ? command->name : "");
    cleanup(buffer_deinit) struct buffer page = {0};
    cleanup(output_file_deinit) struct output_file file = {0};
    put_manual_page(&page, all_commands, command);
    TRY(output_file_open(path, 0666, &file));
    if (!file_write_all(file.fd, page.data, page.size))
        return output_error(errno, path);
    return output_file_commit(&file);
}

static struct error *write_pages(command_list all_commands, const char *directory)
{
    auto_close int handle = path_make_directory(directory, 0777);
    if (handle < 0)
        return output_error(errno, directory);
    for (const struct command *const *command = all_commands; *command; command++)
        TRY(write_page(all_commands, directory, *command));
    return write_page(all_commands, directory, NULL);
}

static int run(const struct command *command, command_list all_commands, char **argv)
{
    struct settings settings = {0};
    const char *what = *command_parse(command, argv, &settings);
    if (what && strcmp(what, "man") == 0)
        return command_finish(
            write_pages(all_commands, settings.directory ? settings.directory : "."));
    for (const struct shell *shell = shells; what && shell < shells + ARRAY_SIZE(shells); shell++) {
        if (strcmp(what, shell->name) != 0)
            continue;
        if (settings.directory)
            usage_error(command, "-o is for 'man'; redirect a completion script instead");
        cleanup(stream_deinit) struct stream stream = standard_output();
        shell->put(&stream.buffer, all_commands);
        return command_finish(stream_flush(&stream));
    }
    usage_error(command, "name what to generate: bash, zsh, fish or man");
}

const struct command generate_command = {
    .name = "generate",
    .summary = "Write shell completions or manual pages",
    .usage = "bash|zsh|fish\nman [-o DIR]",
    .description = "Prints a shell's completion script, or writes the manual pages. An installed "
                   "pyweft has them under share/ already.",
    .examples = "source <(pyweft generate bash)",
    .operands = OPERANDS_ONE,
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .describe = run,
};

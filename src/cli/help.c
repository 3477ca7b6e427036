#include "cli/help.h"

#include "base/cleanup.h"
#include "base/text/text.h"
#include "cli/files.h"

enum {
    PAGE_WIDTH = 80,
    HELP_COLUMN = 28,
};

/* Fills lines from `margin`, where the output stands now. */
static void put_wrapped(struct buffer *out, struct str text, size_t margin)
{
    for (size_t column = margin; text.size;) {
        struct str word = str_next_piece(&text, ' ');
        if (column > margin && column + 1 + word.size > PAGE_WIDTH) {
            text_put(out, "\n");
            text_put_spaces(out, margin);
            column = margin;
        } else if (column > margin) {
            text_put(out, " ");
            column++;
        }
        buffer_put(out, word.data, word.size);
        column += word.size;
    }
    text_put(out, "\n");
}

/* Whether an earlier option of the command has taken its long name. */
static bool is_shadowed(const struct command *command, const struct cli_option *option)
{
    for (const struct option_group *group = command->groups; group->options; group++) {
        for (const struct cli_option *other = group->options; other->name; other++) {
            if (strcmp(other->name, option->name) == 0)
                return other != option;
        }
    }
    return false;
}

static void put_option(struct buffer *out, const struct command *command,
                       const struct cli_option *option)
{
    size_t start = out->size;
    if (option->letter && is_shadowed(command, option))
        buffer_printf(out, "  -%c", option->letter);
    else if (option->letter)
        buffer_printf(out, "  -%c, --%s", option->letter, option->name);
    else
        buffer_printf(out, "      --%s", option->name);
    if (option->value)
        buffer_printf(out, "%s%s", option_is_optional(option) ? "" : " ", option->value);
    size_t column = out->size - start;
    if (column + 2 > HELP_COLUMN) {
        text_put(out, "\n");
        column = 0;
    }
    text_put_spaces(out, HELP_COLUMN - column);
    auto_free char *help = option_help(option);
    put_wrapped(out, str_from(help), HELP_COLUMN);
}

int help_show_command(const struct command *command)
{
    cleanup(stream_deinit) struct stream stream = standard_output();
    struct buffer *out = &stream.buffer;
    const char *lead = "Usage:";
    for (struct str rest = str_from(command->usage); rest.size; lead = "") {
        struct str form = str_next_piece(&rest, '\n');
        buffer_printf(out, "%6s pyweft %s %.*s\n", lead, command->name, (int)form.size, form.data);
    }
    for (struct str rest = str_from(command->description); rest.size;) {
        text_put(out, "\n");
        put_wrapped(out, str_next_piece(&rest, '\n'), 0);
    }
    for (const struct option_group *group = command->groups; group->options; group++) {
        buffer_printf(out, "\n%s:\n", group->title);
        for (const struct cli_option *option = group->options; option->name; option++)
            put_option(out, command, option);
    }
    if (command->examples) {
        text_put(out, "\nExamples:\n");
        for (struct str rest = str_from(command->examples); rest.size;) {
            struct str example = str_next_piece(&rest, '\n');
            buffer_printf(out, "  %.*s\n", (int)example.size, example.data);
        }
    }
    return command_finish(stream_flush(&stream));
}

int help_show_overview(command_list all_commands)
{
    cleanup(stream_deinit) struct stream stream = standard_output();
    text_put(&stream.buffer, "Usage: pyweft COMMAND [OPTIONS]\n\n" HELP_PURPOSE "\nCommands:\n");
    for (const struct command *const *commands = all_commands; *commands; commands++)
        buffer_printf(&stream.buffer, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
    text_put(&stream.buffer,
             "\nStart with 'pyweft record -- python program.py', then 'pyweft report'.\n"
             "'pyweft help COMMAND' lists a command's options; 'pyweft --version' names the\n"
             "release.\n");
    return command_finish(stream_flush(&stream));
}

int help_show_version(const char *lead)
{
    cleanup(stream_deinit) struct stream stream = standard_output();
    buffer_printf(&stream.buffer, "%spyweft " PYWEFT_VERSION "\n", lead);
    return command_finish(stream_flush(&stream));
}

bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

bool asks_for_version(const char *word)
{
    return strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0;
}

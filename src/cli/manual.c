#include <ctype.h>

#include "base/cleanup.h"
#include "base/text/text.h"
#include "cli/generate.h"
#include "cli/help.h"

/* As one line of text. */
static void put_line(struct buffer *out, struct str text)
{
    text_put(out, "\\&"); /* so that it cannot start with a request */
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        const char *escape = c == '\\'   ? "\\e"
                             : c == '-'  ? "\\-"
                             : c == '\'' ? "\\(aq"
                             : c == '~'  ? "\\(ti"
                                         : NULL;
        if (escape)
            text_put(out, escape);
        else
            buffer_put_u8(out, (uint8_t)c);
    }
    text_put(out, "\n");
}

static void put_heading(struct buffer *out, const char *title)
{
    text_put(out, ".SH ");
    for (; *title; title++)
        buffer_put_u8(out, (uint8_t)toupper((unsigned char)*title));
    text_put(out, "\n");
}

static void put_paragraphs(struct buffer *out, const char *text, const char *separator)
{
    for (struct str rest = str_from(text); rest.size;) {
        put_line(out, str_next_piece(&rest, '\n'));
        text_put(out, rest.size ? separator : "");
    }
}

static void put_option(struct buffer *out, const struct cli_option *option)
{
    text_put(out, ".TP\n");
    if (option->letter)
        buffer_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    text_put(out, "\\fB");
    struct buffer name = {0};
    buffer_printf(&name, "--%s", option->name);
    put_line(out, buffer_str(&name));
    buffer_deinit(&name);
    out->size--; /* the line goes on */
    buffer_printf(out, "\\fR%s\\fI", option->value && !option_is_optional(option) ? " " : "");
    put_line(out, str_from(option->value ? option->value : ""));
    text_put(out, "\\fR");
    auto_free char *help = option_help(option);
    put_line(out, str_from(help));
}

static void put_command(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "pyweft\\-%s \\- ", command->name);
    put_line(out, str_from(command->summary));
    put_heading(out, "Synopsis");
    for (struct str rest = str_from(command->usage); rest.size;) {
        buffer_printf(out, ".B pyweft %s\n", command->name);
        put_line(out, str_next_piece(&rest, '\n'));
        text_put(out, rest.size ? ".br\n" : "");
    }
    put_heading(out, "Description");
    put_paragraphs(out, command->description, ".PP\n");
    for (const struct option_group *group = command->groups; group->options; group++) {
        put_heading(out, group->title);
        for (const struct cli_option *option = group->options; option->name; option++)
            put_option(out, option);
    }
    if (command->examples) {
        put_heading(out, "Examples");
        text_put(out, ".nf\n");
        put_paragraphs(out, command->examples, "");
        text_put(out, ".fi\n");
    }
    text_put(out, ".SH SEE ALSO\n.BR pyweft (1)\n");
}

static void put_overview(struct buffer *out, command_list all_commands)
{
    text_put(out, "pyweft \\- profiler and tracer for CPython\n"
                  ".SH SYNOPSIS\n.B pyweft\nCOMMAND [OPTION...]\n.SH DESCRIPTION\n" HELP_PURPOSE
                  ".SH COMMANDS\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        buffer_printf(out, ".TP\n.BR pyweft\\-%s (1)\n", (*command)->name);
        put_line(out, str_from((*command)->summary));
    }
    text_put(out, ".SH EXIT STATUS\n"
                  "0 for success, 1 for a failure and 2 for wrong usage.\n"
                  "With a launched command it is that command's, or 128+N after signal N;\n"
                  "125 if pyweft itself failed; and 126 or 127 if the command cannot be run.\n");
}

void put_manual_page(struct buffer *out, command_list all_commands, const struct command *command)
{
    buffer_printf(out,
                  ".TH pyweft%s%s 1 \"\" \"pyweft " PYWEFT_VERSION "\"\n.nh\n.ad l\n.SH NAME\n",
                  command ? "\\-" : "", command ? command->name : "");
    if (command)
        put_command(out, command);
    else
        put_overview(out, all_commands);
}

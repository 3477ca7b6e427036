#include "base/cleanup.h"
#include "base/text/text.h"
#include "cli/generate.h"
#include "export/format.h"

/* What can be offered for an option's value. */
enum value_kind {
    VALUE_NONE, /* it takes none, or needs none */
    VALUE_FREE,
    VALUE_WORDS,
    VALUE_FILE,
    VALUE_DIRECTORY,
    VALUE_PID,
};

/* `words` gets the choices, with a space after each. */
static enum value_kind kind_of(const struct cli_option *option, struct buffer *words)
{
    words->size = 0;
    const char *value = option->value;
    if (!value || option_is_optional(option))
        return VALUE_NONE;
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        buffer_printf(words, "%s ", *choice);
    for (const struct export_format *format = export_formats;
         strcmp(value, "FORMAT") == 0 && format->name; format++)
        buffer_printf(words, "%s ", format->name);
    if (words->size)
        return VALUE_WORDS;
    if (strcmp(value, "FILE") == 0 || strcmp(value, "OUT") == 0 || strcmp(value, "BASE") == 0)
        return VALUE_FILE;
    return strcmp(value, "DIR") == 0   ? VALUE_DIRECTORY
           : strcmp(value, "PID") == 0 ? VALUE_PID
                                       : VALUE_FREE;
}

typedef void option_writer(struct buffer *out, const struct command *command,
                           const struct cli_option *option);

static void put_options(struct buffer *out, const struct command *command, option_writer *put)
{
    for (const struct option_group *group = command->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++)
            put(out, command, option);
    }
}

/* The first clause of a help text, for single quotes, with a backslash before each `special`. */
static void put_brief(struct buffer *out, const char *help, const char *special)
{
    for (; *help && *help != ';'; help++) {
        if (*help == '\'')
            text_put(out, "'\\''");
        else
            buffer_printf(out, "%s%c", strchr(special, *help) ? "\\" : "", *help);
    }
}

static void put_bash_flag(struct buffer *out, const struct command *command,
                          const struct cli_option *option)
{
    (void)command;
    buffer_printf(out, " --%s", option->name);
}

static void put_bash_value(struct buffer *out, const struct command *command,
                           const struct cli_option *option)
{
    static const char *const offers[] = {
        [VALUE_FREE] = "-W ''",
        [VALUE_FILE] = "-f",
        [VALUE_DIRECTORY] = "-d",
        [VALUE_PID] = "-W \"$(cd /proc && echo [0-9]*)\"",
    };
    (void)command;
    cleanup(buffer_deinit) struct buffer words = {0};
    enum value_kind kind = kind_of(option, &words);
    if (kind == VALUE_NONE)
        return;
    buffer_printf(out, "        --%s", option->name);
    if (option->letter)
        buffer_printf(out, "|-%c", option->letter);
    if (kind == VALUE_WORDS)
        buffer_printf(out, ") offer=(-W '%s') ;;\n", buffer_str(&words).data);
    else
        buffer_printf(out, ") offer=(%s) ;;\n", offers[kind]);
}

void put_bash_completion(struct buffer *out, command_list all_commands)
{
    text_put(out, "_pyweft() {\n"
                  "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]}\n"
                  "    local offer=(-f) flags commands='");
    for (const struct command *const *command = all_commands; *command; command++)
        buffer_printf(out, "%s ", (*command)->name);
    text_put(out, "'\n"
                  "    [[ $word == = ]] && word=\n"
                  "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}\n"
                  "    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then\n"
                  "        offer=(-W \"$commands help\")\n"
                  "    elif [[ $before == -- ]]; then\n"
                  "        offer=(-c)\n"
                  "    elif [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]]; then\n"
                  "      case ${COMP_WORDS[1]} in\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        buffer_printf(out, "      %s)\n        flags='--help", (*command)->name);
        put_options(out, *command, put_bash_flag);
        text_put(out, "'\n        case $before in\n");
        put_options(out, *command, put_bash_value);
        text_put(out, "        esac ;;\n");
    }
    text_put(out, "      esac\n"
                  "      [[ $word == -* ]] && offer=(-W \"$flags\")\n"
                  "    fi\n"
                  "    [[ ${offer[0]} == -[fd] ]] && compopt -o filenames 2>/dev/null\n"
                  "    mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
                  "}\n"
                  "complete -F _pyweft pyweft\n");
}

static void put_zsh_option(struct buffer *out, const struct command *command,
                           const struct cli_option *option)
{
    static const char *const actions[] = {[VALUE_FREE] = " ",
                                          [VALUE_FILE] = "_files",
                                          [VALUE_DIRECTORY] = "_files -/",
                                          [VALUE_PID] = "_pids"};
    (void)command;
    cleanup(buffer_deinit) struct buffer words = {0};
    enum value_kind kind = kind_of(option, &words);
    if (option->letter)
        buffer_printf(out, " \\\n        '*'{-%c%s,--%s%s}'[", option->letter, kind ? "+" : "",
                      option->name, kind ? "=" : "");
    else
        buffer_printf(out, " \\\n        '*--%s%s[", option->name, kind ? "=" : "");
    put_brief(out, option->help, "[]");
    if (kind == VALUE_WORDS)
        buffer_printf(out, "]:value:(%s)'", buffer_str(&words).data);
    else
        buffer_printf(out, "]%s%s'", kind ? ":value:" : "", kind ? actions[kind] : "");
}

void put_zsh_completion(struct buffer *out, command_list all_commands)
{
    static const char *const operands[] = {
        [OPERANDS_NONE] = "",
        [OPERANDS_ONE] = " ':file:_files'",
        [OPERANDS_MANY] = " '*:file:_files'",
        [OPERANDS_COMMAND] = " '*::command:_normal'",
    };
    text_put(out, "#compdef pyweft\n"
                  "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
                  "    local known=(\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        buffer_printf(out, "        '%s:", (*command)->name);
        put_brief(out, (*command)->summary, "");
        text_put(out, "'\n");
    }
    text_put(out, "    )\n"
                  "    _describe command known\n"
                  "    return\n"
                  "fi\n"
                  "shift words\n"
                  "((CURRENT--))\n"
                  "case $words[1] in\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        buffer_printf(out, "%s)\n    _arguments -s -S", (*command)->name);
        put_options(out, *command, put_zsh_option);
        buffer_printf(out, "%s ;;\n", operands[(*command)->operands]);
    }
    text_put(out, "esac\n");
}

static void put_fish_option(struct buffer *out, const struct command *command,
                            const struct cli_option *option)
{
    static const char *const offers[] = {[VALUE_NONE] = "",
                                         [VALUE_FREE] = " -x",
                                         [VALUE_FILE] = " -rF",
                                         [VALUE_DIRECTORY] = " -xa '(__fish_complete_directories)'",
                                         [VALUE_PID] = " -xa '(__fish_complete_pids)'"};
    cleanup(buffer_deinit) struct buffer words = {0};
    enum value_kind kind = kind_of(option, &words);
    buffer_printf(out, "complete -c pyweft -n '__pyweft_is %s' -l %s", command->name, option->name);
    if (option->letter)
        buffer_printf(out, " -s %c", option->letter);
    if (kind == VALUE_WORDS)
        buffer_printf(out, " -xa '%s'", buffer_str(&words).data);
    else
        text_put(out, offers[kind]);
    text_put(out, " -d '");
    put_brief(out, option->help, "\\");
    text_put(out, "'\n");
}

void put_fish_completion(struct buffer *out, command_list all_commands)
{
    text_put(out, "function __pyweft_is\n"
                  "    set -l words (commandline -opc)\n"
                  "    test \"$words[2]\" = \"$argv[1]\"\n"
                  "end\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        buffer_printf(out, "complete -c pyweft -n '__pyweft_is; or __pyweft_is help' -fa %s -d '",
                      (*command)->name);
        put_brief(out, (*command)->summary, "\\");
        text_put(out, "'\n");
        put_options(out, *command, put_fish_option);
        if ((*command)->operands == OPERANDS_COMMAND) {
            buffer_printf(
                out,
                "complete -c pyweft -n '__pyweft_is %s; and test (commandline -opc)[-1] = --' "
                "-xa '(__fish_complete_command)'\n",
                (*command)->name);
        }
    }
}

#include "cli/parser.h"

#include <stdlib.h>

#include "base/str.h"
#include "cli/help.h"
#include "cli/suggest.h"

struct parser {
    const struct command *command;
    char **next; /* the first argument not yet taken */
    char *settings;
    char **operands_end; /* they take the places of arguments that have been read */
};

struct match {
    const struct cli_option *option;
    void *field;
};

/* By `letter`, or by `name` if that is 0. */
static struct match find_option(const struct parser *parser, char letter, struct str name)
{
    struct suggestion suggestion = {.typed = name};
    for (const struct option_group *group = parser->command->groups; group->options; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            if (letter ? option->letter == letter : str_equal(str_from(option->name), name))
                return (struct match){option, parser->settings + group->offset + option->offset};
            suggestion_consider(&suggestion, option->name);
        }
    }
    if (letter == 'h' || str_equal(name, str_from("help")))
        exit(help_show_command(parser->command));
    if (letter)
        usage_error(parser->command, "unknown option -%c", letter);
    if (suggestion.best) {
        usage_error(parser->command, "unknown option --%.*s (did you mean --%s?)", (int)name.size,
                    name.data, suggestion.best);
    }
    usage_error(parser->command, "unknown option --%.*s", (int)name.size, name.data);
}

/* `text` is a value that came in the same argument, or NULL. */
static void apply(struct parser *parser, struct match match, const char *text)
{
    const struct cli_option *option = match.option;
    if (text && !option->value)
        usage_error(parser->command, "--%s takes no value", option->name);
    if (!text && option->value && !option_is_optional(option)) {
        text = *parser->next++;
        if (!text || strcmp(text, "--") == 0)
            usage_error(parser->command, "--%s needs a value, %s", option->name, option->value);
    }
    if (option->parse == option_operand)
        *parser->operands_end++ = (char *)text;
    struct error *error = option->parse(option, text, match.field);
    if (error)
        usage_error(parser->command, "bad --%s '%s': %s", option->name, text, error->message);
}

static void parse_long(struct parser *parser, const char *word)
{
    const char *end = strchrnul(word, '=');
    struct match match = find_option(parser, 0, (struct str){word, (size_t)(end - word)});
    apply(parser, match, *end ? end + 1 : NULL);
}

/* -abc, where the first option that takes a value takes the rest: -r100, or -r=100. */
static void parse_letters(struct parser *parser, const char *letters)
{
    while (*letters) {
        struct match match = find_option(parser, *letters++, (struct str){0});
        if (match.option->value) {
            apply(parser, match, *letters ? letters + (*letters == '=') : NULL);
            return;
        }
        apply(parser, match, NULL);
    }
}

char **command_parse(const struct command *command, char **argv, void *settings)
{
    struct parser parser = {command, argv, settings, argv};
    bool options_ended = false;
    while (*parser.next) {
        char *word = *parser.next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            *parser.operands_end++ = word;
            options_ended |= command->operands == OPERANDS_COMMAND;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (word[1] == '-') {
            parse_long(&parser, word + 2);
        } else {
            parse_letters(&parser, word + 1);
        }
    }
    *parser.operands_end = NULL;
    size_t count = (size_t)(parser.operands_end - argv);

    if (command->operands == OPERANDS_NONE && count > 0)
        usage_error(command, "unexpected argument '%s'", argv[0]);
    if (command->operands == OPERANDS_ONE && count > 1)
        usage_error(command, "unexpected argument '%s'", argv[1]);
    return argv;
}

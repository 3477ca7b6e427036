#include "base/text/command_line.h"

#include "base/util.h"

bool command_line_next(struct str *command, struct str *argument)
{
    if (!command->size)
        return false;
    *argument = (struct str){command->data, strnlen(command->data, command->size)};
    size_t taken = MIN(argument->size + 1, command->size);
    *command = (struct str){command->data + taken, command->size - taken};
    return true;
}

struct str command_line_title(struct str command)
{
    struct str title = str_from("");
    command_line_next(&command, &title);
    for (size_t i = 0; i < command.size; i++) {
        if (command.data[i])
            return str_from("");
    }
    if (!command.size && !memchr(title.data, ' ', title.size))
        return str_from("");
    while (title.size && title.data[title.size - 1] == ' ')
        title.size--;
    return title;
}

/* A process title takes the place of all the arguments, and is padded with NULs. */
static struct str without_title(struct str first, struct str rest)
{
    bool is_path = first.size && (first.data[0] == '/' || first.data[0] == '.');
    if (is_path && rest.size && rest.data[0])
        return first;
    if (first.size && first.data[0] == '[') /* as in "[celeryd: celery@host:MainProcess]" */
        first = (struct str){first.data + 1, first.size - 1};
    size_t size = 0;
    while (size < first.size && !strchr(" \t\n:=]", first.data[size]))
        size++;
    return (struct str){first.data, size};
}

static bool is_python(struct str program)
{
    static const char name[] = "python";
    const char *slash = program.size ? memrchr(program.data, '/', program.size) : NULL;
    size_t start = slash ? (size_t)(slash + 1 - program.data) : 0;
    return program.size - start >= strlen(name) &&
           memcmp(program.data + start, name, strlen(name)) == 0;
}

/* The first letter in a group such as -Bm that takes a value, or 0. Takes the value too. */
static char take_option_with_value(struct str group, struct str *rest, struct str *value)
{
    for (size_t i = 1; i < group.size; i++) {
        if (!strchr("cmWX", group.data[i]))
            continue;
        *value = (struct str){group.data + i + 1, group.size - i - 1};
        if (!value->size)
            command_line_next(rest, value);
        return group.data[i];
    }
    return 0;
}

static void find_script(struct str rest, struct command_head *head)
{
    for (struct str word, value; command_line_next(&rest, &word);) {
        if (word.size < 2 || word.data[0] != '-') {
            head->script = word;
            return;
        }
        if (str_equal(word, str_from("--"))) {
            command_line_next(&rest, &head->script);
            return;
        }
        if (str_equal(word, str_from("--check-hash-based-pycs")))
            command_line_next(&rest, &value);
        int letter = word.data[1] == '-' ? 0 : take_option_with_value(word, &rest, &value);
        if (letter == 'm')
            head->script = value;
        if (letter == 'm' || letter == 'c') {
            head->option = str_from(letter == 'm' ? "-m" : "-c");
            return;
        }
    }
}

struct command_head command_line_head(struct str command)
{
    struct str first = str_from("");
    command_line_next(&command, &first);
    struct command_head head = {without_title(first, command), str_from(""), str_from("")};
    if (head.program.size == first.size && is_python(first))
        find_script(command, &head);
    return head;
}

void command_line_put_head(struct buffer *out, struct str command)
{
    struct command_head head = command_line_head(command);
    const struct str words[] = {head.program, head.option, head.script};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (!words[i].size)
            continue;
        buffer_put(out, words[i].data, words[i].size);
        buffer_put_u8(out, 0);
    }
}

#include "cli/flags/format.h"

#include "base/alloc.h"
#include "base/cleanup.h"

_Noreturn void format_error(const struct command *command, const char *problem)
{
    auto_vector VECTOR(const char *) names = {0};
    for (const struct export_format *format = export_formats; format->name; format++) {
        vector_push(&names, format->name);
        if (format->alias)
            vector_push(&names, format->alias);
    }
    vector_push(&names, NULL);
    char *list = option_list_choices(names.data);
    usage_error(command, "%s: -f takes %s", problem, list);
}

/* What other profilers write to a file of that name, and a capture would be mistaken for. */
static bool names_a_foreign_format(const char *path)
{
    return ends_with(path, ".json") || ends_with(path, ".pb");
}

const struct export_format *choose_export_format(const struct command *command, const char *name,
                                                 const char *path)
{
    if (!name && !path)
        return NULL;
    const struct export_format *format =
        name ? export_format_by_name(name) : export_format_by_path(path);
    if (!format && name)
        format_error(command, xasprintf("there is no format '%s'", name));
    if (!format && names_a_foreign_format(path))
        format_error(command, xasprintf("no format goes with the name %s", path));
    if (format && !format->write && strcmp(command->name, "export") != 0)
        usage_error(command, "%s is a directory, which only 'pyweft export' writes", format->name);
    return format;
}

void refuse_export_name(const struct command *command, const char *path)
{
    if (export_format_by_path(path) || names_a_foreign_format(path))
        usage_error(command,
                    "%s writes a capture: name it FILE.weft, and then run 'pyweft export FILE.weft "
                    "-o %s'",
                    command->name, path);
}

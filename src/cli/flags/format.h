/* Chooses an export format from -f and -o. */
#pragma once

#include "cli/command.h"
#include "export/format.h"

/*
 * The format called `name`. If that is NULL, the format that `path`'s extension stands for, or NULL
 * if `path` is NULL or stands for none. Exits with a usage error for a format that pyweft lacks.
 */
const struct export_format *choose_export_format(const struct command *command, const char *name,
                                                 const char *path);

/* For a command that writes only captures. Exits with a usage error if `path` names an export. */
void refuse_export_name(const struct command *command, const char *path);

/* Exits with a usage error that says `problem` and lists the formats. */
_Noreturn void format_error(const struct command *command, const char *problem);

/* Help on standard output, made from the command and option tables. Both return the exit status. */
#pragma once

#include "cli/command.h"

#define HELP_PURPOSE                                                                               \
    "Profiles a CPython program whole: Python, the interpreter's own C functions,\n"               \
    "extensions and the kernel, in one stack.\n"

int help_show_overview(command_list all_commands);
int help_show_command(const struct command *command);

/* Prints `lead`, and then pyweft's name and version. Returns the exit status. */
int help_show_version(const char *lead);

bool asks_for_help(const char *word);
bool asks_for_version(const char *word);

/* Parses a command line by the option tables of its command. */
#pragma once

#include "cli/command.h"

/*
 * Fills `settings`, which holds the defaults, and returns the operands: a list inside `argv` that
 * ends with NULL. Exits after --help and on wrong usage.
 */
char **command_parse(const struct command *command, char **argv, void *settings);

/* A command is one file that defines a `struct command`, and one row of the table in main.c. */
#pragma once

#include "cli/option.h"

enum {
    EXIT_USAGE = 2
};

/* A table of options, and where the struct that it fills lies in the command's settings. */
struct option_group {
    const char *title;
    const struct cli_option *options;
    size_t offset;
};

enum operand_kind {
    OPERANDS_NONE,
    OPERANDS_ONE,     /* at most one */
    OPERANDS_MANY,    /* any number, mixed with options */
    OPERANDS_COMMAND, /* a command line: its first word ends the options, as -- does */
};

/* All commands, in the order that help lists them. Ends with NULL. */
typedef const struct command *const command_list[];

struct command {
    const char *name;
    const char *summary;     /* for the list of commands: a capital and no full stop */
    const char *usage;       /* what follows "pyweft NAME"; one form a line */
    const char *description; /* one paragraph a line; help wraps them */
    const char *examples;    /* one a line, or NULL */
    enum operand_kind operands;
    const struct option_group *groups; /* ends with a zeroed one */

    /* `argv` follows the command's name and ends with NULL. Returns the exit status. */
    int (*run)(const struct command *command, char **argv);

    /* In place of `run`, for a command that describes the others. */
    int (*describe)(const struct command *command, command_list commands, char **argv);
};

/* Says what is wrong in one line, and exits with EXIT_USAGE. `command` may be NULL. */
_Noreturn void usage_error(const struct command *command, const char *format, ...) printf_like(2);

/* Unless `error` is NULL, reports it and exits with EXIT_USAGE. */
void check_usage(struct error *error);

/*
 * Reports `error` unless it is NULL, and returns the exit status. A closed pipe is no failure: the
 * reader had all that it wanted.
 */
int command_finish(struct error *error);

extern const struct command doctor_command, dump_command, explain_command, export_command,
    generate_command, heap_command, import_command, info_command, merge_command, probes_command,
    py_spy_command, record_command, replay_command, report_command, symbolize_command, top_command,
    trace_command, view_command, watch_command;

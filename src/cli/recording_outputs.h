/* What `record` and `trace` leave behind: a capture, perhaps an export beside it, and a summary. */
#pragma once

#include "capture/write/output.h"
#include "cli/command.h"
#include "export/output.h"

/* Start with a zeroed one. */
struct recording_outputs {
    const struct export_format *format; /* or NULL */
    char *capture_path, *export_path;   /* as they were asked for */
    char *working_directory;            /* which the target may remove and make again */
    struct output_file capture, export;
};

void recording_outputs_deinit(struct recording_outputs *outputs);

/*
 * `output` and `format` are the values of -o and -f, or NULL. `pid` is 0 for a command. Exits on
 * wrong usage.
 */
void recording_outputs_name(struct recording_outputs *outputs, const struct command *command,
                            const char *output, const char *format, pid_t pid);

/* Fails if one of them cannot be written, or would replace a file that has to stay. */
struct error *recording_outputs_open(struct recording_outputs *outputs) must_check;

/* Once the command is forked: puts its pid into the names. */
void recording_outputs_settle(struct recording_outputs *outputs, pid_t pid);

/* Makes sure that the capture is at its path, exports it, and prints the summary unless `quiet`. */
struct error *recording_outputs_finish(struct recording_outputs *outputs,
                                       const struct view_options *options, bool quiet) must_check;

/* What the commands that record a process or a command share: flags, start and exit status. */
#pragma once

#include "cli/command.h"
#include "inject/preload.h"
#include "record/recording.h"

enum {
    /* Primes, so that samples do not lock onto work that recurs every few milliseconds. */
    DEFAULT_RATE = 997,
    WATCH_RATE = 19,
    RATE_LIMIT = 50000,
};

struct target_settings {
    uint32_t pid, rate;
    pid_list other_pids; /* after the first; the command frees it */
    struct recording_options recording;
    bool no_subprocesses;
};

/* Fills a `struct target_settings`. Takes the letters d, n, p, r and s. */
extern const struct cli_option target_flags[];

/* For a program that drives a recording. Fills a `struct recording_options`. */
extern const struct cli_option control_flags[];

/* For an `enum backend_choice`. */
extern const char *const backend_names[];

/* Checks that there is one target, and completes `settings->recording`. */
void target_settings_finish(const struct command *command, struct target_settings *settings,
                            char **command_line);

/* Start with TARGET_NONE. */
struct target {
    struct signals signals;
    struct launch launch;
    struct preload preload; /* if that is initialised, the command gets the agent */
};

#define TARGET_NONE ((struct target){.signals = {.fd = -1, .witness_fd = -1}})

/*
 * Puts python3 before a script that cannot be run by itself, as in `record app.py`. `command_line`
 * is from command_parse, so the word before it is free.
 */
char **target_command(char **command_line);

void target_deinit(struct target *target);

/* Fails if the process cannot be recorded. Fills in `recording`, but for its output. */
struct error *target_check(struct target *target, const struct target_settings *settings,
                           struct recording *recording) must_check;

/* Takes over signals, and forks for the command, if there is one. */
struct error *target_prepare(struct target *target, char **command_line) must_check;

/* Reports `error` unless it is NULL, waits for a launched command, and returns as
 * launch_exit_status. */
int target_finish(struct target *target, bool has_command, struct error *error);

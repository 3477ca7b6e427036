/* A command that pyweft starts, and stands in for until it exits. */
#pragma once

#include "inject/preload.h"
#include "record/signals.h"
#include "target/proc/procfs.h"

struct launch {
    const char *program;
    const struct signals *signals;
    pid_t pid;
    int gate_fd;   /* it waits here before exec */
    int result_fd; /* readable once the exec has worked or failed; then -1 */

    pid_list own_children; /* any further child of pyweft is an orphan of the command */

    int exec_errno;
    bool has_ended, is_stopped;
    bool is_told_to_end; /* pyweft has had a signal that says so */
    int stop_signal;     /* that pyweft got too, and will follow once the command has stopped */
    int status;          /* as from waitpid */
    /* The most that it or a child had resident, once it has ended; or 0 if that is not known. */
    uint64_t peak_bytes;
    uint64_t
        own_peak_bytes; /* pyweft's at the fork, which the kernel counts as the command's too */
};

/* Forks, without running the command yet. `launch` needs launch_deinit either way. */
struct error *launch_prepare(struct launch *launch, char **command, char **environment,
                             const struct signals *signals) must_check;

/* Lets the command start, with that added to its environment. */
void launch_release(struct launch *launch, const struct preloading *preloading);

/* Closes `result_fd` if the result is in. Fails, with the cure, if the command could not be run. */
struct error *launch_read_result(struct launch *launch) must_check;

/* Takes the command's status from whoever called waitpid. */
void launch_take_status(struct launch *launch, int status);

struct capture_writer;

/* Reaps the command and its orphans without blocking. `writer`, unless NULL, gets their users. */
void launch_poll(struct launch *launch, struct capture_writer *writer);

/* Passes on a signal, or 0, if it was meant for the command; and stops along with the command. */
void launch_take_signal(struct launch *launch, int signal);

/* Waits for the command to end, still passing signals on. One that was not released never runs. */
void launch_wait(struct launch *launch);

/* Its exit code, or minus the signal that killed it. */
int launch_exit_status(const struct launch *launch);

void launch_deinit(struct launch *launch);

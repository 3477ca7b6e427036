/*
 * Signals while recording. They are blocked and waited for, never handled.
 *
 * A launched command shares pyweft's process group, so it gets Ctrl-C by itself. A signal sent to
 * pyweft alone was meant for the command, and has to be passed on. Nothing in a signal tells the
 * two apart, so a small witness process stays in the group: what it got too, the command got too.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct signals {
    int fd;
    int kept; /* see signals_keep */
    sigset_t taken, old_mask;
    struct sigaction old_child_action;
    pid_t witness;
    int witness_fd;
};

/* Call it while there is one thread. `signals` needs signals_deinit either way. */
struct error *signals_init(struct signals *signals, bool for_command) must_check;

/* For a child about to exec: makes everything as pyweft found it. */
void signals_restore(const struct signals *signals);

struct error *signals_start_witness(struct signals *signals) must_check;

/* Takes this one too, as pyweft's own: it is never passed on to a command. */
void signals_keep(struct signals *signals, int signal);

/* The signals stay blocked: a late Ctrl-C must not cost the summary or the exit status. */
void signals_deinit(struct signals *signals);

enum {
    SIGNALS_FD_LIMIT = 8
};

/* Sleeps until the time is up, a descriptor is readable, or a signal comes: then returns it. */
int signals_wait(const struct signals *signals, const int *fds, size_t count, uint64_t timeout_ns);

static inline bool is_stop_signal(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* Whether the whole process group got a signal that pyweft just did. Takes up to 20 ms. */
bool signals_was_for_group(const struct signals *signals, int signal);

/*
 * Ends pyweft as its command ended, since a shell stops a loop only if its child died of SIGINT.
 * The first process of a PID namespace survives that, and gets the exit code that a shell would
 * show.
 */
int signals_die_of(int signal);

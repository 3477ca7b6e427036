/*
 * One thread under ptrace. Whoever waits for it hands each stop to tracee_on_stop, and then resumes
 * it or detaches. The caller must be the thread that seized it.
 */
#pragma once

#include "ptrace/restart.h"
#include "ptrace/sleeper.h"

struct tracee {
    pid_t tid;
    int signal;                    /* that it is about to take, or 0 */
    bool is_interrupted;           /* it was asked to stop, and has not yet */
    bool is_group_stopped;         /* by job control */
    struct stopped_thread stopped; /* as of the last tracee_read */
    struct restart restart;
    struct sleeper sleeper; /* the wait that stop_thread found it in */
};

enum stop_cause {
    STOP_REQUESTED, /* by tracee_interrupt */
    STOP_IN_CALL,   /* at a system call's entry or exit; it only needs resuming */
    STOP_EVENT,     /* a fork, clone or exec; the same */
    STOP_OTHER,     /* a signal, job control, or the thread's start */
};

/* Starts tracing without a stop. `options` are PTRACE_O_ flags. False with errno as wait_to_seize.
 */
bool tracee_seize(struct tracee *tracee, pid_t tid, long options);

bool tracee_interrupt(struct tracee *tracee);

/* `status` is as from waitpid. */
enum stop_cause tracee_on_stop(struct tracee *tracee, int status);

/* False if it has been killed since it stopped. */
bool tracee_read(struct tracee *tracee);

/*
 * After tracee_read, starts the system call again if the stop has ended it. Unless the tracer
 * `stays`, nothing is changed that would have to be undone. `waited_ns` is as in restart_on_stop.
 */
void tracee_restart_call(struct tracee *tracee, bool stays, uint64_t waited_ns);

/* It takes its signal, or stays stopped if job control has stopped it. */
void tracee_resume(const struct tracee *tracee);

/* Whether it is about to stop, or has a call whose arguments must be put back. */
static inline bool tracee_needs_tracer(const struct tracee *tracee)
{
    return tracee->is_interrupted || tracee->restart.state != RESTART_NONE;
}

/* With its registers as they are. If it runs, this waits until `deadline_ns` for it to stop. */
void tracee_detach(struct tracee *tracee, uint64_t deadline_ns);

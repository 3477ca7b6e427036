/*
 * Waiting for tracees. A wait that takes the news of a signal also takes the signal, which is then
 * lost if the tracer dies before it hands it back. So such news is only looked at, and stays there
 * until the thread is resumed: the caller must do that before it waits for the thread again.
 *
 * An exec kills the other threads of its process, and goes no further until their tracer has reaped
 * them. Meanwhile its own thread cannot stop, and no thread of the process can be seized. Then it
 * takes over the first thread's id, traced or not as it was before.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Looks for news of `tid`, or of any child or tracee if it is -1. Returns as waitpid does. */
pid_t wait_peek(pid_t tid, siginfo_t *news);

/* Gives that news as waitpid would. */
pid_t wait_take(const siginfo_t *news, int *status);

/* Both, like waitpid with WNOHANG. */
pid_t wait_poll(pid_t tid, int *status);

/* Reaps the traced threads that have ended in the process of `tid`. */
void wait_reap_threads(pid_t tid);

/* The next two do that if they are kept waiting, so a caller may lose threads that it traces. */

/* PTRACE_SEIZE. False with errno: ESRCH if it has ended, or ETIMEDOUT if an exec does not finish.
 */
bool wait_to_seize(pid_t tid, long options);

/* Waits for a stop. False with errno: ESRCH if it has ended or is not traced, or ETIMEDOUT. */
bool wait_for_stop(pid_t tid, uint64_t deadline_ns, int *status);

/* Stopping threads of a process for a moment. If pyweft dies meanwhile, the kernel lets them go. */
#pragma once

#include "base/vector.h"
#include "ptrace/tracee.h"

/* Fill in the first three. */
struct stopped_process {
    pid_t pid;
    /*
     * How long a sleeping thread may take to stop, or 0 for no limit. One that takes longer stays
     * attached until the calling thread ends.
     */
    uint64_t patience_ns;
    bool spares_sleepers; /* see stop_all_threads */

    VECTOR(struct tracee) threads; /* with their registers read */
    VECTOR(struct sleeper) spared;
    bool has_seized;
};

/*
 * Adds a thread, unless it is there already. NULL with errno: ESRCH if it has ended, EBUSY if it is
 * in a sleep that nothing ends, ETIMEDOUT, or the reason for which ptrace refuses.
 */
struct tracee *stop_thread(struct stopped_process *process, pid_t tid);

/*
 * All threads but `except`, which may be 0; or none, with ESRCH if the program has just ended.
 * A thread in a call that a stop would change (sleeper.h) is left asleep under `spares_sleepers`.
 * Otherwise it makes this fail with EAGAIN.
 */
bool stop_all_threads(struct stopped_process *process, pid_t except);

/* Whether every thread that was spared has slept on since then. */
bool stop_has_held(const struct stopped_process *process);

/* Finds a thread that is in a call that a stop would change. */
bool stop_find_obstacle(pid_t pid, struct sleeper *sleeper);

/* Lets them go as if nothing had happened: a call that the stop has cut short is finished first. */
void stop_release(struct stopped_process *process);

#include "ptrace/tracee.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "ptrace/wait.h"
#include "target/proc/procfs.h"

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80 /* under PTRACE_O_TRACESYSGOOD */
};

bool tracee_seize(struct tracee *tracee, pid_t tid, long options)
{
    *tracee = (struct tracee){.tid = tid};
    if (!wait_to_seize(tid, options | PTRACE_O_TRACESYSGOOD))
        return false;
    entered_call_peek(&tracee->restart.entered, tid);
    return true;
}

bool tracee_interrupt(struct tracee *tracee)
{
    return tracee->is_interrupted = ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL) == 0;
}

enum stop_cause tracee_on_stop(struct tracee *tracee, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    bool was_interrupted = tracee->is_interrupted; /* any stop uses up the request for one */
    tracee->is_interrupted = false;
    tracee->is_group_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    tracee->signal = event || signal == SYSTEM_CALL_STOP ? 0 : signal;
    if (signal == SYSTEM_CALL_STOP) {
        entered_call_follow(&tracee->restart.entered, tracee->tid);
        if (restart_on_call_stop(&tracee->restart, tracee->tid) || was_interrupted)
            tracee_interrupt(tracee);
        return STOP_IN_CALL;
    }
    if (event && event != PTRACE_EVENT_STOP)
        return STOP_EVENT;
    return event && was_interrupted && !tracee->is_group_stopped ? STOP_REQUESTED : STOP_OTHER;
}

bool tracee_read(struct tracee *tracee)
{
    if (!arch_read_thread(tracee->tid, &tracee->stopped))
        return false;
    entered_call_recall(&tracee->restart.entered, &tracee->stopped);
    return true;
}

/* Untraced, the thread would never have been woken for a signal that it ignores. */
static bool ignores(pid_t tid, int signal)
{
    struct process_status status;
    uint64_t bit = UINT64_C(1) << (signal - 1);
    bool by_default =
        signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH;
    return procfs_status(tid, &status) && !(status.caught_signals & bit) &&
           (by_default || status.ignored_signals & bit);
}

void tracee_restart_call(struct tracee *tracee, bool stays, uint64_t waited_ns)
{
    /* A write raises these itself when it can go no further, and would at every new attempt. */
    bool is_refused = tracee->signal == SIGPIPE || tracee->signal == SIGXFSZ;
    bool is_ours = restart_is_cut_short(&tracee->restart, tracee->tid, &tracee->stopped.call) &&
                   !(is_refused && tracee->stopped.call.result > 0) && !tracee->is_group_stopped &&
                   (!tracee->signal || ignores(tracee->tid, tracee->signal));
    enum restart_mode mode = stays ? RESTART_FULLY : RESTART_PLAINLY;
    restart_on_stop(&tracee->restart, tracee->tid, &tracee->stopped, is_ours ? mode : RESTART_NOT,
                    waited_ns);
}

void tracee_resume(const struct tracee *tracee)
{
    bool follows_calls = arch_settles_calls_early || tracee->restart.state != RESTART_NONE;
    enum __ptrace_request request = follows_calls ? PTRACE_SYSCALL : PTRACE_CONT;
    ptrace(tracee->is_group_stopped ? PTRACE_LISTEN : request, tracee->tid, NULL,
           (long)tracee->signal);
}

/*
 * A detach fails if the thread was killed, and then it must be reaped; or if an exec has given its
 * id to a thread that runs, and then that one must be stopped, if it is traced.
 */
void tracee_detach(struct tracee *tracee, uint64_t deadline_ns)
{
    int status;
    while (ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal) < 0 &&
           tracee_interrupt(tracee) && wait_for_stop(tracee->tid, deadline_ns, &status))
        tracee_on_stop(tracee, status);
}

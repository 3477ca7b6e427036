/*
 * Hides ptrace's stops from system calls.
 *
 * A stop ends a call as a signal would, and being traced also lets ignored signals do that. The
 * kernel restarts most calls by itself. The others would fail with EINTR, as epoll_wait does, or
 * return a short count, as a write to a pipe does; unbuffered Python loses the rest of such a
 * write. These are started again here, for the rest of their time or of their bytes. Where that
 * changes the arguments, the call is followed to its end, to put them back and to add up the
 * result.
 */
#pragma once

#include "ptrace/entered_call.h"

enum restart_state {
    RESTART_NONE,
    RESTART_PENDING, /* the arguments are changed, and the call is about to start again */
    RESTART_INSIDE,
};

/* A zeroed one has nothing under way. */
struct restart {
    enum restart_state state;
    struct stopped_thread original; /* as it was when it was cut short */
    uint64_t deadline_ns;           /* of its timeout, or 0 */
    struct entered_call entered;
};

enum restart_mode {
    RESTART_FULLY,
    RESTART_PLAINLY, /* with no change that would have to be undone: pyweft is about to detach */
    RESTART_NOT,     /* the interruption is the program's own business */
};

/* Whether the thread's call was ended early, or may have been. */
bool restart_is_cut_short(const struct restart *restart, pid_t tid, const struct system_call *call);

/* For any stop but a system call stop. `waited_ns` is how long the call is known to have lasted. */
void restart_on_stop(struct restart *restart, pid_t tid, const struct stopped_thread *stopped,
                     enum restart_mode mode, uint64_t waited_ns);

/* True if the call was cut short again: the thread must stop once more before it goes on. */
bool restart_on_call_stop(struct restart *restart, pid_t tid);

static inline bool restart_is_transferring(const struct restart *restart)
{
    return restart->state != RESTART_NONE && restart->original.call.result > 0;
}

/* Whether a result is EINTR, or one of the kernel's own codes for a call that it will restart. */
bool is_interruption(long result);

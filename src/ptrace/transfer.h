/*
 * System calls that move all of their bytes unless a signal comes, such as a write to a pipe. A
 * stop makes them return the count so far.
 */
#pragma once

#include "ptrace/arch.h"

/* Whether the call has returned such a count. */
bool transfer_is_short(pid_t tid, const struct system_call *call);

/*
 * Changes the arguments of a short one to ask for the rest, or of a vector for the next part of the
 * rest. That may use the thread's stack below the red zone of `sp`.
 */
bool transfer_ask_for_rest(pid_t tid, uint64_t sp, struct system_call *call);

/* Whether a call that is blocked may be part of the way through its bytes. */
bool transfer_may_have_begun(const struct system_call *call);

/* System calls with a relative timeout, which would begin anew if the call were made again. */
#pragma once

#include "ptrace/arch.h"

/* 0 if the call has no such timeout. */
uint64_t timeout_read(pid_t tid, const struct system_call *call);

/* Whether the kernel keeps the deadline across a stop. It forgets it at an injected call. */
bool timeout_survives_stop(const struct system_call *call);

/*
 * Gives a call that has a timeout another one. If that is a timespec, it is written to the stack
 * just below `top`.
 */
bool timeout_write(pid_t tid, uint64_t top, uint64_t timeout_ns, struct system_call *call);

/* Whether the seccomp filters that a target already has would let a library of pyweft's work. */
#pragma once

#include <sys/types.h>

#include "abi/seccomp.h"
#include "base/error.h"

/*
 * For a command that pyweft starts, which inherits its filters. A process cannot read its own, so
 * if there are any, a child tries the calls. The error names a call that is forbidden.
 */
struct error *seccomp_check_own(const struct expected_call *calls) must_check;

/*
 * For a running process, whose thread `tid` is in a ptrace stop. Reading its filters takes
 * CAP_SYS_ADMIN. Without that, they pass only if they are as many as pyweft's own, which is so in
 * the container that gave them to both, and those pass.
 */
struct error *seccomp_check_stopped(pid_t pid, pid_t tid, const struct expected_call *calls)
    must_check;

/*
 * Keeps the library's own system calls within the seccomp filters that the program installs.
 *
 * libc's prctl and syscall are wrapped to copy each filter before it takes effect. From then on
 * agent_syscall runs the copies first, and fails a call that they forbid. Filters that were there
 * before the library are checked by whoever loads it: inject/seccomp.h, or exec.h in the parent.
 * This file depends on nothing else of the agent.
 */
#pragma once

#include <errno.h>

#include "abi/seccomp.h"
#include "agent/arch.h"

/* False until the program installs a filter. That of any thread counts for all. */
extern bool sandbox_is_active;

bool sandbox_allows(long number, const long arguments[6]);
bool sandbox_allows_all(const struct expected_call *calls);

/*
 * If set, it is called before a thread installs a filter. That is NULL for strict mode, which takes
 * the cycle counter away too.
 */
extern void (*sandbox_before_filter)(const struct sock_fprog *filter);

/* If set, it sees each call of libc's `syscall` first, and returns true if it has stood in for it.
 */
extern bool (*sandbox_takes_call)(long number, const long arguments[6]);

/* The wrapper that stands for a function of libc, or else the function itself. */
void *sandbox_wrapper_of(void *function);

/* Leaves errno and the vector registers alone, which libc does not promise. Fails with -errno. */
static inline long agent_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (__builtin_expect(sandbox_is_active, 0) &&
        !sandbox_allows(number, (long[]){a, b, c, d, e, f}))
        return -EPERM;
    return arch_syscall(number, a, b, c, d, e, f);
}

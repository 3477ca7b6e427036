/* The system calls that the sampling agent adds to a program's own; see abi/seccomp.h. */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "abi/sample_channel.h"
#include "abi/trace/trace_calls.h"

/* Those of a process that has joined. */
#define SAMPLING_CALLS                                                                             \
    EXPECTED_CALL(rt_sigreturn, 0), EXPECTED_CALL(rt_sigaction, SAMPLER_SIGNAL),                   \
        EXPECTED_CALL(rt_sigaction, SIGSEGV), EXPECTED_CALL(rt_tgsigqueueinfo, 0),                 \
        EXPECTED_CALL(rt_sigprocmask, -1), EXPECTED_CALL(rt_sigtimedwait, 0),                      \
        EXPECTED_CALL(sigaltstack, 0), EXPECTED_CALL(timer_create, -1),                            \
        EXPECTED_CALL(timer_settime, -1), EXPECTED_CALL(timer_delete, -1),                         \
        EXPECTED_CALL(clock_gettime, CLOCK_MONOTONIC), EXPECTED_CALL(clock_gettime, -2),           \
        EXPECTED_CALL(process_vm_readv, 0), EXPECTED_CALL(process_vm_writev, 0),                   \
        EXPECTED_CALL(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),        \
        EXPECTED_CALL(mprotect, 0, 0, PROT_NONE), EXPECTED_CALL(mremap, 1, 0, 0, MREMAP_MAYMOVE),  \
        EXPECTED_CALL(munmap, 0), EXPECTED_CALL(madvise, 0, 0, MADV_DONTFORK),                     \
        EXPECTED_CALL(futex, 0, FUTEX_WAIT), EXPECTED_CALL(futex, 0, FUTEX_WAKE),                  \
        EXPECTED_CALL(getpid, 0), EXPECTED_CALL(gettid, 0), EXPECTED_CALL(getppid, 0),             \
        EXPECTED_CALL(getrusage, RUSAGE_THREAD), EXPECTED_CALL(prctl, PR_GET_NAME)

/* With those of a process that has yet to load the agent. */
#define SAMPLER_LOAD_CALLS                                                                         \
    PRELOAD_CALLS, SAMPLING_CALLS, EXPECTED_CALL(madvise, 0, 0, MADV_DONTDUMP),                    \
        EXPECTED_CALL(getdents64, -1)

#define SAMPLER_ATTACH_CALLS                                                                       \
    SAMPLER_LOAD_CALLS, EXPECTED_CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC),                \
        EXPECTED_CALL(connect, -1), EXPECTED_CALL(setsockopt, -1), EXPECTED_CALL(recvmsg, -1),     \
        EXPECTED_CALL(sendto, -1), EXPECTED_CALL(mprotect, 0, 0, PROT_READ | PROT_WRITE)

/* The system calls that the tracing agent adds to a program's own; see abi/seccomp.h. */
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "abi/seccomp.h"

#ifdef SYS_access
#define PATH_CALLS EXPECTED_CALL(access, 0), EXPECTED_CALL(readlink, 0)
#else
#define PATH_CALLS EXPECTED_CALL(faccessat, AT_FDCWD), EXPECTED_CALL(readlinkat, AT_FDCWD)
#endif

/* Those of the dynamic loader, of finding pyweft, and of agent/exec.c. */
#define PRELOAD_CALLS                                                                              \
    PATH_CALLS, EXPECTED_CALL(openat, AT_FDCWD, 0, O_RDWR | O_CLOEXEC), EXPECTED_CALL(close, -1),  \
        EXPECTED_CALL(read, -1), EXPECTED_CALL(pread64, -1), EXPECTED_CALL(newfstatat, AT_FDCWD),  \
        EXPECTED_CALL(statfs, 0), EXPECTED_CALL(getxattr, 0), EXPECTED_CALL(getuid, 0),            \
        EXPECTED_CALL(getgid, 0), EXPECTED_CALL(getpid, 0),                                        \
        EXPECTED_CALL(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_SHARED, -1),                         \
        EXPECTED_CALL(mmap, 0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),        \
        EXPECTED_CALL(mmap, 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE,  \
                      -1),                                                                         \
        EXPECTED_CALL(munmap, 0), EXPECTED_CALL(mprotect, 0, 0, PROT_READ)

/* Those of a thread's start and end. */
#define THREAD_CALLS                                                                               \
    EXPECTED_CALL(clone, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_THREAD),                        \
        EXPECTED_CALL(clone3, 0), EXPECTED_CALL(set_robust_list, 0), EXPECTED_CALL(rseq, 0),       \
        EXPECTED_CALL(exit, 0)

/* Those of an injected call, and of the thread that it starts to talk to pyweft. */
#define ATTACH_CALLS                                                                               \
    THREAD_CALLS, EXPECTED_CALL(rt_sigreturn, 0), EXPECTED_CALL(clock_nanosleep, 0),               \
        EXPECTED_CALL(prctl, PR_SET_NAME),                                                         \
        EXPECTED_CALL(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC), EXPECTED_CALL(connect, -1),    \
        EXPECTED_CALL(recvmsg, -1), EXPECTED_CALL(sendto, -1)

#define TRACING_CALLS                                                                              \
    PRELOAD_CALLS, EXPECTED_CALL(mremap, 1, 0, 0, MREMAP_MAYMOVE),                                 \
        EXPECTED_CALL(madvise, 0, 0, MADV_WIPEONFORK),                                             \
        EXPECTED_CALL(madvise, 0, 0, MADV_DONTDUMP), EXPECTED_CALL(madvise, 0, 0, MADV_DONTNEED),  \
        EXPECTED_CALL(futex, 0, FUTEX_WAIT), EXPECTED_CALL(futex, 0, FUTEX_WAKE),                  \
        EXPECTED_CALL(gettid, 0), EXPECTED_CALL(getppid, 0), EXPECTED_CALL(prctl, PR_GET_NAME),    \
        EXPECTED_CALL(sigaltstack, 0), EXPECTED_CALL(rt_sigprocmask, -1),                          \
        EXPECTED_CALL(sched_getaffinity, 0), EXPECTED_CALL(prlimit64, 0),                          \
        EXPECTED_CALL(mprotect, 0, 0, PROT_READ | PROT_WRITE | PROT_EXEC)

/* Those of pthread_getattr_np, which reads /proc/self/maps for the main thread. */
#define STACK_CALLS                                                                                \
    ((const struct expected_call[]){EXPECTED_CALL(sched_getaffinity, 0),                           \
                                    EXPECTED_CALL(prlimit64, 0),                                   \
                                    EXPECTED_CALL(openat, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),      \
                                    EXPECTED_CALL(newfstatat, -1),                                 \
                                    EXPECTED_CALL(read, -1),                                       \
                                    EXPECTED_CALL(close, -1),                                      \
                                    {0}})

/* The agent has a slower way to do without this one. */
#define VM_READ_CALLS ((const struct expected_call[]){EXPECTED_CALL(process_vm_readv, 0), {0}})

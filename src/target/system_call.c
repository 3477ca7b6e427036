/* Each architecture numbers the system calls in its own way, and newer ones lack the oldest calls.
 */
#include "target/system_call.h"

#include <sys/syscall.h>

#include "abi/machine.h"

const uint8_t arch_syscall_arguments[SYSCALL_ARGUMENT_COUNT] = {SYSCALL_ARGUMENT_REGISTERS};

bool arch_call_waits(long number)
{
    switch (number) {
#ifdef SYS_poll
    case SYS_epoll_wait:
    case SYS_poll:
#endif
    case SYS_clock_nanosleep:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_futex:
    case SYS_nanosleep:
    case SYS_ppoll:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    default:
        return arch_call_selects(number);
    }
}

bool arch_call_selects(long number)
{
#ifdef SYS_select
    if (number == SYS_select)
        return true;
#endif
    return number == SYS_pselect6;
}

const char *arch_call_name(long number)
{
#define NAME(call) [SYS_##call] = #call
    /* clang-format off */
    static const char *const names[] = {
        NAME(accept), NAME(accept4), NAME(bind), NAME(bpf), NAME(brk), NAME(chdir),
        NAME(clock_nanosleep), NAME(clone), NAME(clone3), NAME(close), NAME(close_range),
        NAME(connect), NAME(copy_file_range), NAME(dup3), NAME(epoll_ctl), NAME(epoll_pwait),
        NAME(epoll_pwait2), NAME(execve), NAME(execveat), NAME(exit), NAME(exit_group),
        NAME(faccessat), NAME(faccessat2), NAME(fadvise64), NAME(fallocate), NAME(fchmod),
        NAME(fchmodat), NAME(fchown), NAME(fchownat), NAME(fcntl), NAME(fdatasync), NAME(flock),
        NAME(fstat), NAME(fstatfs), NAME(fsync), NAME(ftruncate), NAME(futex), NAME(futex_waitv),
        NAME(getdents64), NAME(getrandom), NAME(getsockopt), NAME(getxattr), NAME(io_getevents),
        NAME(io_pgetevents), NAME(io_submit), NAME(io_uring_enter), NAME(ioctl), NAME(kill),
        NAME(linkat), NAME(lseek), NAME(madvise), NAME(membarrier), NAME(mkdirat), NAME(mlock),
        NAME(mlockall), NAME(mmap), NAME(mount), NAME(mprotect), NAME(mq_timedreceive),
        NAME(mq_timedsend), NAME(mremap), NAME(msgrcv), NAME(msgsnd), NAME(msync), NAME(munmap),
        NAME(nanosleep), NAME(newfstatat), NAME(openat), NAME(openat2), NAME(ppoll), NAME(pread64),
        NAME(preadv), NAME(preadv2), NAME(pselect6), NAME(ptrace), NAME(pwrite64), NAME(pwritev),
        NAME(pwritev2), NAME(read), NAME(readahead), NAME(readlinkat), NAME(readv), NAME(recvfrom),
        NAME(recvmmsg), NAME(recvmsg), NAME(renameat), NAME(renameat2), NAME(restart_syscall),
        NAME(rt_sigsuspend), NAME(rt_sigtimedwait), NAME(sched_setaffinity), NAME(sched_yield),
        NAME(semop), NAME(semtimedop), NAME(sendfile), NAME(sendmmsg), NAME(sendmsg), NAME(sendto),
        NAME(setsockopt), NAME(shutdown), NAME(socket), NAME(splice), NAME(statfs), NAME(statx),
        NAME(symlinkat), NAME(sync), NAME(sync_file_range), NAME(syncfs), NAME(tee), NAME(tgkill),
        NAME(truncate), NAME(unlinkat), NAME(unshare), NAME(utimensat), NAME(vmsplice), NAME(wait4),
        NAME(waitid), NAME(write), NAME(writev),
#ifdef SYS_open
        NAME(access), NAME(chmod), NAME(chown), NAME(creat), NAME(dup2), NAME(epoll_wait),
        NAME(fork), NAME(link), NAME(lstat), NAME(mkdir), NAME(open), NAME(pause), NAME(poll),
        NAME(readlink), NAME(rename), NAME(rmdir), NAME(select), NAME(stat), NAME(symlink),
        NAME(unlink), NAME(vfork),
#endif
    };
    /* clang-format on */
    return number >= 0 && (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}

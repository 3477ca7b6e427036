/*
 * Preloaded into pyweft, keeps it from reading a worker's wait of under half a millisecond, and
 * makes its stops come late, as on a busy machine.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_asleep(pid_t tid)
{
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", tid);
    FILE *file = fopen(path, "re");
    int is_read = file && fscanf(file, "%*[^)]) %c", &state) == 1;
    if (file)
        fclose(file);
    return is_read && state == 'S';
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long ptrace(enum __ptrace_request request, ...)
{
    va_list rest;
    va_start(rest, request);
    pid_t tid = va_arg(rest, pid_t);
    void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
    va_end(rest);
    if (request == PTRACE_INTERRUPT) {
        usleep(1500);
        for (int i = 0; i < 5 && is_asleep(tid); i++)
            usleep(100);
    }
    __typeof__(ptrace) *next = dlsym(RTLD_NEXT, "ptrace");
    return next(request, tid, address, data);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                         const struct iovec *remote, unsigned long remote_count,
                         unsigned long flags)
{
    int is_main_thread = syscall(SYS_tgkill, pid, pid, 0) == 0;
    if (!is_main_thread && is_asleep(pid))
        usleep(500);
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

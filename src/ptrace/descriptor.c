#include "ptrace/descriptor.h"

#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "target/proc/procfs.h"

static bool read_status(pid_t tid, int fd, struct stat *status)
{
    auto_free char *path = xasprintf("/proc/%d/fd/%d", tid, fd);
    return stat(path, status) == 0;
}

/* Only sockets are copied, since closing the copy of a file may flush it. */
bool descriptor_socket_option(pid_t tid, int fd, int option, void *value, size_t size)
{
    struct stat file;
    struct process_status status;
    if (!read_status(tid, fd, &file) || !S_ISSOCK(file.st_mode) || !procfs_status(tid, &status))
        return false;
    auto_close int process = (int)syscall(SYS_pidfd_open, status.pid, 0);
    auto_close int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    return getsockopt(copy, SOL_SOCKET, option, value, &(socklen_t){(socklen_t)size}) == 0;
}

bool descriptor_is_endless(pid_t tid, int fd)
{
    enum {
        MINOR_ZERO = 5,
        MINOR_URANDOM = 9, /* full and random are between them */
    };
    struct stat file;
    return read_status(tid, fd, &file) && S_ISCHR(file.st_mode) &&
           major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) >= MINOR_ZERO &&
           minor(file.st_rdev) <= MINOR_URANDOM;
}

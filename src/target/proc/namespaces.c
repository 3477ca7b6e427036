#include "target/proc/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/files/live_thread.h"
#include "target/proc/procfs.h"

static int open_namespace(pid_t pid, const char *kind)
{
    auto_free char *path = xasprintf("/proc/%d/ns/%s", live_thread(pid), kind);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static uint64_t namespace_of(pid_t pid, const char *kind)
{
    struct stat status;
    auto_close int fd = open_namespace(pid, kind);
    return fd >= 0 && fstat(fd, &status) == 0 ? status.st_ino : 0;
}

uint64_t namespace_if_foreign(pid_t pid, const char *kind)
{
    uint64_t its = namespace_of(pid, kind);
    return its == namespace_of(getpid(), kind) ? 0 : its;
}

/* The owner of a rootless container may join its network once inside its user namespace. */
static bool replace_socket(int fd, int type, int network, int users)
{
    if (setns(network, CLONE_NEWNET) < 0 &&
        (setns(users, CLONE_NEWUSER) < 0 || setns(network, CLONE_NEWNET) < 0)) {
        errno = EPERM;
        return false;
    }
    auto_close int inner = socket(AF_UNIX, type, 0);
    return inner >= 0 && dup3(inner, fd, O_CLOEXEC) >= 0;
}

int namespace_unix_socket(pid_t pid, int type)
{
    auto_close int fd = socket(AF_UNIX, type, 0);
    if (fd < 0 || !namespace_if_foreign(pid, "net"))
        return take_fd(&fd);
    /*
     * A socket stays in the namespace that it was made in. A child makes it, since nobody can leave
     * a user namespace again. The child shares pyweft's descriptors, and sends no SIGCHLD.
     */
    auto_close int network = open_namespace(pid, "net");
    auto_close int users = open_namespace(pid, "user");
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0)
        _exit(replace_socket(fd, type, network, users) ? 0 : errno);
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) < 0)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
    return errno ? -1 : take_fd(&fd);
}

static bool has_inner_id(pid_t id, pid_t inner_id)
{
    struct process_status status;
    return procfs_status(id, &status) && status.inner_id == inner_id;
}

/* Both look at the newest first. */

pid_t namespace_outer_pid(uint64_t pid_namespace, pid_t inner_pid)
{
    cleanup(pid_list_deinit) pid_list all = {0};
    procfs_processes(&all);
    for (size_t i = all.size; i-- > 0;) {
        if (namespace_of(all.data[i], "pid") == pid_namespace &&
            has_inner_id(all.data[i], inner_pid))
            return all.data[i];
    }
    return 0;
}

pid_t namespace_outer_tid(pid_t pid, pid_t inner_tid)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    for (size_t i = threads.size; i-- > 0;) {
        if (has_inner_id(threads.data[i], inner_tid))
            return threads.data[i];
    }
    return 0;
}

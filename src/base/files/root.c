#include "base/files/root.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "base/files/path.h"
#include "base/str.h"

static bool are_same_file(int a, int b)
{
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && is_same_file(&first, &second);
}

static struct root open_root(const char *process)
{
    auto_free char *directory = xasprintf("/proc/%s/root", process);
    auto_free char *mounts = xasprintf("/proc/%s/ns/mnt", process);
    return (struct root){true, open(directory, O_PATH | O_CLOEXEC),
                         open(mounts, O_RDONLY | O_CLOEXEC)};
}

/* The usual answer, found without opening anything. */
static bool has_own_root(pid_t pid)
{
    auto_free char *directory = xasprintf("/proc/%d/root", pid);
    auto_free char *mounts = xasprintf("/proc/%d/ns/mnt", pid);
    char own_mounts[64] = "", its_mounts[64] = "";
    struct stat own, its;
    return stat(directory, &its) == 0 && stat("/", &own) == 0 && is_same_file(&its, &own) &&
           readlink(mounts, its_mounts, sizeof its_mounts - 1) > 0 &&
           readlink("/proc/self/ns/mnt", own_mounts, sizeof own_mounts - 1) > 0 &&
           strcmp(its_mounts, own_mounts) == 0;
}

struct root root_of_process(pid_t pid)
{
    if (has_own_root(pid))
        return (struct root){0};
    auto_free char *name = xasprintf("%d", live_thread(pid));
    cleanup(root_deinit) struct root own = open_root("self");
    cleanup(root_deinit) struct root its = open_root(name);
    if (its.fd < 0 || its.mounts_fd < 0)
        return ROOT_LOST;
    if (root_equal(its, own))
        return (struct root){0};
    return (struct root){true, take_fd(&its.fd), take_fd(&its.mounts_fd)};
}

void root_deinit(struct root *root)
{
    if (!root->is_foreign)
        return;
    cleanup_close(&root->fd);
    cleanup_close(&root->mounts_fd);
}

bool root_equal(struct root a, struct root b)
{
    if (!a.is_foreign || !b.is_foreign)
        return a.is_foreign == b.is_foreign;
    return are_same_file(a.fd, b.fd) && are_same_file(a.mounts_fd, b.mounts_fd);
}

int root_find(struct root root, const char *path)
{
    return root.is_foreign ? path_open_in_root(root.fd, path) : open(path, O_PATH | O_CLOEXEC);
}

int root_open_regular(struct root root, const char *path)
{
    return file_open_handle(root_find(root, path));
}

/* Empty if it cannot be told. */
static void path_of(int fd, char path[PATH_MAX])
{
    auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[MAX(size, 0)] = '\0';
}

const char *root_inner_path(struct root root, const char *path)
{
    char outer[PATH_MAX] = "";
    if (root.is_foreign)
        path_of(root.fd, outer);
    return starts_with(path, outer) && path[strlen(outer)] == '/' ? path + strlen(outer) : path;
}

char *root_real_path(struct root root, const char *path)
{
    char real[PATH_MAX];
    auto_close int handle = root_find(root, path);
    path_of(handle, real);
    return xstrdup(*real ? root_inner_path(root, real) : path);
}

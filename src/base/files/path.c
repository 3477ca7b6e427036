#include "base/files/path.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/str.h"

enum {
    LINK_LIMIT = 40, /* the kernel's own */
    HANDLE = O_PATH | O_CLOEXEC,
};

enum making {
    MAKE_NOTHING,
    MAKE_LAST,
    MAKE_ALL,
};

struct walk {
    int root; /* or -1 for pyweft's own, where the rule for planted links holds */
    const struct user_ids *reader; /* or NULL */
    mode_t mode;                   /* of the last directory, if it is made */
    bool wants_own;
    bool is_abroad; /* has gone through /proc/PID/root, where root may be a container's */
    int links;
};

static int fail(int errnum)
{
    errno = errnum;
    return -1;
}

static bool is_root(const struct walk *walk, const struct stat *status)
{
    struct stat root;
    return (walk->root < 0 ? stat("/", &root) : fstat(walk->root, &root)) == 0 &&
           is_same_file(&root, status);
}

static int walk_from(struct walk *walk, int start, const char *path, enum making making);

/* Only the kernel can follow those of /proc, and they lead anywhere. */
static int follow_proc_link(struct walk *walk, int directory, const char *name)
{
    struct stat status;
    auto_close int fd = walk->root < 0 ? openat(directory, name, HANDLE) : fail(ELOOP);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    walk->is_abroad |= strcmp(name, "root") == 0 && !is_root(walk, &status);
    return take_fd(&fd);
}

static int follow(struct walk *walk, int directory, const char *name, int link, uid_t owner)
{
    struct statfs volume;
    if (++walk->links > LINK_LIMIT)
        return fail(ELOOP);
    if (fstatfs(link, &volume) == 0 && volume.f_type == PROC_SUPER_MAGIC)
        return follow_proc_link(walk, directory, name);
    if (walk->is_abroad)
        return fail(EPLANTED);

    auto_free char *text = xcalloc(1, PATH_MAX + 1);
    struct stat status;
    auto_close int fd = readlinkat(link, "", text, PATH_MAX) < 0
                            ? -1
                            : walk_from(walk, directory, text, MAKE_NOTHING);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    /* Not even the caller of sudo is an exception: the target may be running as that user. */
    if (walk->root < 0 && geteuid() == 0 && owner != 0 && owner != status.st_uid)
        return fail(EPLANTED);
    return take_fd(&fd);
}

/* In a sticky directory, others can add names but not change those of root. */
static bool is_own(const struct stat *status)
{
    bool is_open = S_ISDIR(status->st_mode) && !(status->st_mode & S_ISVTX) &&
                   (status->st_mode & S_IWOTH || (status->st_mode & S_IWGRP && status->st_gid));
    return !is_open && (status->st_uid == 0 || status->st_uid == geteuid());
}

/* `mode` is that of a directory to make if the name is missing, or 0. */
static int open_component(struct walk *walk, int directory, const char *name, mode_t mode)
{
    struct stat status;
    if (fstat(directory, &status) < 0)
        return -1;
    if (walk->reader && !user_has_right(*walk->reader, &status, X_OK))
        return fail(EACCES);
    if (walk->wants_own && !is_own(&status))
        return fail(EPERM);
    if (walk->root >= 0 && strcmp(name, "..") == 0 && is_root(walk, &status))
        name = ".";

    auto_close int fd = openat(directory, name, HANDLE | O_NOFOLLOW);
    bool is_new = false;
    if (fd < 0 && errno == ENOENT && mode) {
        is_new = mkdirat(directory, name, mode) == 0;
        fd = is_new || errno == EEXIST ? openat(directory, name, HANDLE | O_NOFOLLOW) : -1;
    }
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    if (walk->wants_own && !is_own(&status))
        return fail(EPERM);
    if (S_ISLNK(status.st_mode))
        return follow(walk, directory, name, fd, status.st_uid);
    /* With two links it is empty, and so no directory of root's that was moved here just now. */
    if (is_new && !walk->wants_own && S_ISDIR(status.st_mode) && status.st_nlink <= 2)
        user_give_to_caller(fd, directory);
    return take_fd(&fd);
}

static int walk_from(struct walk *walk, int start, const char *path, enum making making)
{
    if (!*path)
        return fail(ENOENT);
    auto_close int fd = path[0] != '/'    ? openat(start, ".", HANDLE)
                        : walk->root >= 0 ? openat(walk->root, ".", HANDLE)
                                          : open("/", HANDLE);
    auto_free char *names = xstrdup(path);
    for (char *rest = names, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
        if (!*name)
            continue;
        bool is_last = !rest || !rest[strspn(rest, "/")];
        mode_t mode = making == MAKE_NOTHING ? 0
                      : is_last              ? walk->mode
                      : making == MAKE_ALL   ? ACCESSPERMS
                                             : 0;
        auto_close int directory = fd;
        fd = open_component(walk, directory, name, mode);
    }
    return take_fd(&fd);
}

int path_open(const char *path)
{
    return walk_from(&(struct walk){.root = -1}, AT_FDCWD, path, MAKE_NOTHING);
}

static int only_directory(int fd)
{
    auto_close int any = fd;
    return fd < 0 ? -1 : openat(any, ".", HANDLE | O_DIRECTORY);
}

int path_open_parent(const char *path)
{
    auto_free char *copy = xstrdup(path);
    return only_directory(path_open(dirname(copy)));
}

int path_make_directory(const char *path, mode_t mode)
{
    struct walk walk = {.root = -1, .mode = mode};
    return only_directory(walk_from(&walk, AT_FDCWD, path, MAKE_LAST));
}

int path_make_directories(const char *path, mode_t mode)
{
    struct walk walk = {.root = -1, .mode = mode};
    return only_directory(walk_from(&walk, AT_FDCWD, path, MAKE_ALL));
}

int path_make_own_directories(const char *path, mode_t mode)
{
    struct walk walk = {.root = -1, .mode = mode, .wants_own = true};
    return only_directory(walk_from(&walk, AT_FDCWD, path, MAKE_ALL));
}

int path_unlink(const char *path)
{
    auto_close int directory = path_open_parent(path);
    return directory < 0 ? -1 : unlinkat(directory, path_base(path), 0);
}

struct error *path_error(int errnum, const char *action, const char *path)
{
    if (errnum != EPLANTED)
        return error_errno(errnum, "cannot %s %s", action, path);
    struct error *error =
        error_new("cannot %s %s: it goes through another user's link, which root does not follow",
                  action, path);
    error->errnum = errnum;
    return error;
}

int path_open_in_root(int root, const char *path)
{
    return root < 0 ? fail(EBADF)
                    : walk_from(&(struct walk){.root = root}, root, path, MAKE_NOTHING);
}

int path_open_for_user(int root, const char *path, struct user_ids user)
{
    struct walk walk = {.root = root, .reader = &user};
    struct stat status;
    auto_close int fd = root < 0 ? fail(EBADF) : walk_from(&walk, root, path, MAKE_NOTHING);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    return user_has_right(user, &status, R_OK) ? take_fd(&fd) : fail(EACCES);
}

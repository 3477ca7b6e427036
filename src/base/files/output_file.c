#include "base/files/output_file.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/str.h"

struct error *output_error(int errnum, const char *path)
{
    struct error *error = path_error(errnum, "write", path);
    switch (errnum) {
    case ENOENT:
        return error_cure(error, "create its directory, or choose another path with -o");
    case EISDIR:
        return error_cure(error, "give -o the name of a file");
    case EPLANTED:
        return error_cure(error, "give -o the real path, if that is where it should go");
    case ENOSPC:
    case EDQUOT:
        return error_cure(error, "free some space, or choose another disk with -o");
    default:
        return error_cure(error, "choose a writable path with -o");
    }
}

/* /dev/stdout and its kin are links that may lead to a regular file, and must not be replaced. */
static bool names_a_descriptor(const char *path)
{
    static const char *const patterns[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd/*",
                                           "/proc/*/fd/*"};
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
        if (fnmatch(patterns[i], path, FNM_PATHNAME) == 0)
            return true;
    }
    return false;
}

static char *temporary_name(const struct output_file *file)
{
    return xasprintf("%.200s.%llx.tmp", path_base(file->path), (unsigned long long)clock_now());
}

static struct error *open_beside(struct output_file *file, mode_t mode)
{
    file->directory = path_open_parent(file->path);
    if (file->directory < 0)
        return output_error(errno, file->path);
    file->fd = openat(file->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file->fd < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        file->temporary = temporary_name(file);
        /* Others could open it by this name before it turns out to be private. */
        file->fd = openat(file->directory, file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
                          mode & S_IRWXU);
    }
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) < 0)
        return output_error(errno, file->path);
    file->opened = status.st_ctim;
    return NULL;
}

static struct error *open_in_place(struct output_file *file, int handle)
{
    file->named = true;
    file->fd = file_reopen(handle, O_WRONLY | O_APPEND);
    return file->fd < 0 ? output_error(errno, file->path) : NULL;
}

static struct error *open_descriptor(struct output_file *file)
{
    file->named = true;
    file->fd = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    /* A socket cannot be opened anew, nor can a pipe that another user made. */
    if (file->fd < 0 && (errno == ENXIO || errno == EACCES) &&
        strcmp(file->path, "/dev/stdout") == 0)
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    return file->fd < 0 ? output_error(errno, file->path) : NULL;
}

static struct error *foreign_error(const char *path, const char *kind, uid_t owner)
{
    return error_cure(error_new("%s is a %s of user %u", path, kind, owner),
                      "choose another path with -o");
}

struct error *output_file_open(const char *path, mode_t mode, struct output_file *file)
{
    *file = (struct output_file){.fd = -1, .directory = -1, .path = xstrdup(path), .mode = mode};
    if (names_a_descriptor(path))
        return open_descriptor(file);
    struct stat status;
    auto_close int handle = path_open(path);
    if (handle < 0 || fstat(handle, &status) < 0) {
        /* A planted link at the last name is replaced, as any link to a file is. */
        bool is_free = (errno == ENOENT || errno == EPLANTED) && *path && !ends_with(path, "/");
        return is_free ? open_beside(file, mode) : output_error(errno, path);
    }
    /* Whoever owns a pipe or a terminal reads what goes there. */
    bool is_foreign = geteuid() == 0 && !user_is_ours(status.st_uid);
    if (is_foreign && S_ISFIFO(status.st_mode))
        return foreign_error(path, "pipe", status.st_uid);
    if (!S_ISREG(status.st_mode)) {
        TRY(open_in_place(file, handle));
        return is_foreign && isatty(file->fd) ? foreign_error(path, "terminal", status.st_uid)
                                              : NULL;
    }
    if (ends_with(path, "/"))
        return output_error(ENOTDIR, path);
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0 && errno != ENOENT) /* just removed */
        return output_error(errno, path);
    return open_beside(file, mode);
}

void output_file_make_private(struct output_file *file)
{
    file->mode &= S_IRWXU;
}

/* A file system without modes or owners refuses these changes, and then there is nothing to do. */
static struct error *prepare_to_commit(const struct output_file *file)
{
    bool is_private = !(file->mode & (S_IRWXG | S_IRWXO));
    if (is_private) {
        fchmod(file->fd, file->mode);
    } else if (file->temporary) {
        mode_t mask = umask(S_IRWXG | S_IRWXO);
        umask(mask);
        fchmod(file->fd, file->mode & ~mask);
    }
    user_give_to_caller(file->fd, file->directory);
    return file_check_writes(file->fd) ? NULL : output_error(errno, file->path);
}

static bool link_as(const struct output_file *file, const char *name)
{
    auto_free char *source = xasprintf("/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, source, file->directory, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool take_free_name(const struct output_file *file, const char *name)
{
    if (!file->temporary)
        return link_as(file, name);
    int directory = file->directory;
    if (renameat2(directory, file->temporary, directory, name, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS lacks that flag but has hard links. Some FUSE file systems have neither. */
    if (errno != EINVAL)
        return false;
    if (linkat(directory, file->temporary, directory, name, 0) == 0)
        return unlinkat(directory, file->temporary, 0) == 0;
    return errno != EEXIST && renameat(directory, file->temporary, directory, name) == 0;
}

/* A second name, which a kill would leave behind, is only for replacing a file in one step. */
static bool take_name(struct output_file *file, const char *name)
{
    if (!file->temporary) {
        if (link_as(file, name))
            return true;
        if (errno != EEXIST)
            return false;
        file->temporary = temporary_name(file);
        if (!link_as(file, file->temporary))
            return false;
    }
    return renameat(file->directory, file->temporary, file->directory, name) == 0;
}

struct error *output_file_commit(struct output_file *file)
{
    if (file->named)
        return NULL;
    TRY(prepare_to_commit(file));
    if (!take_name(file, path_base(file->path)))
        return output_error(errno, file->path);
    file->named = true;
    cleanup_close(&file->directory);
    return NULL;
}

struct error *output_file_commit_new(struct output_file *file, const char *name)
{
    if (file->named)
        return NULL;
    TRY(prepare_to_commit(file));
    if (!take_free_name(file, name))
        return output_error(errno, file->path);
    char *path = xasprintf("%.*s%s", (int)(path_base(file->path) - file->path), file->path, name);
    free(file->path);
    file->path = path;
    file->named = true;
    cleanup_close(&file->directory);
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (!file->path)
        return;
    if (file->temporary && file->fd >= 0 && !file->named)
        unlinkat(file->directory, file->temporary, 0);
    if (!file->named)
        cleanup_close(&file->directory);
    cleanup_close(&file->fd);
    free(file->temporary);
    free(file->path);
    *file = (struct output_file){.fd = -1};
}

#include "capture/write/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "capture/format.h"
#include "capture/read/reader.h"

enum {
    INTERRUPTED_STATUS = 128 + 2, /* SIGINT and SIGTERM are how a server's run ends */
    TERMINATED_STATUS = 128 + 15,
};

enum occupant_kind {
    OCCUPANT_NONE,
    OCCUPANT_EMPTY,   /* an empty file, such as mktemp makes */
    OCCUPANT_MOVABLE, /* a finished capture, or a link */
    OCCUPANT_BUSY,    /* another pyweft is writing or moving it */
    OCCUPANT_FOREIGN,
};

/* What has a name in the directory. A file stays locked until occupant_deinit. */
struct occupant {
    enum occupant_kind kind;
    int fd;
    struct stat status;
};

static void occupant_deinit(struct occupant *occupant)
{
    cleanup_close(&occupant->fd);
}

bool file_is_capture(int fd)
{
    char magic[CAPTURE_MAGIC_SIZE];
    return file_read_at(fd, 0, magic, sizeof magic) &&
           memcmp(magic, CAPTURE_MAGIC, sizeof magic) == 0;
}

static enum occupant_kind classify(int directory, const char *name, struct occupant *occupant)
{
    auto_close int handle = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &occupant->status) < 0)
        return errno == ENOENT ? OCCUPANT_NONE : OCCUPANT_FOREIGN;
    if (!S_ISREG(occupant->status.st_mode))
        return S_ISLNK(occupant->status.st_mode) ? OCCUPANT_MOVABLE : OCCUPANT_FOREIGN;
    /* NFS gives an exclusive lock only to a writer. */
    occupant->fd = file_reopen(handle, O_RDWR | O_NONBLOCK);
    if (occupant->fd < 0 || (occupant->status.st_size && !file_is_capture(occupant->fd)))
        return OCCUPANT_FOREIGN;
    struct stat now;
    if ((flock(occupant->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        fstatat(directory, name, &now, AT_SYMLINK_NOFOLLOW) < 0 ||
        !is_same_file(&now, &occupant->status))
        return OCCUPANT_BUSY;
    return occupant->status.st_size ? OCCUPANT_MOVABLE : OCCUPANT_EMPTY;
}

static struct occupant find_occupant(int directory, const char *name)
{
    struct occupant occupant = {.fd = -1};
    occupant.kind = classify(directory, name, &occupant);
    return occupant;
}

/* The last verdict is kept, so that it can be reached before the target starts. */
static bool is_failed_run(const struct occupant *occupant)
{
    static struct stat judged;
    static bool has_failed;
    const struct stat *file = &occupant->status;
    if (occupant->fd < 0)
        return false;
    if (is_same_file(file, &judged) && file->st_size == judged.st_size &&
        memcmp(&file->st_ctim, &judged.st_ctim, sizeof judged.st_ctim) == 0)
        return has_failed;
    cleanup(capture_deinit) struct capture capture = {0};
    struct error *error = capture_open_recorded(occupant->fd, "an older capture", &capture);
    bool is_sound = !error && capture.complete;
    error_destroy(error);
    uint32_t status = capture.exit_status;
    judged = *file;
    has_failed =
        !is_sound || (status && status != INTERRUPTED_STATUS && status != TERMINATED_STATUS);
    return has_failed;
}

/* Moves `current` to NAME.old. False if that would cost a file which has to stay. */
static bool rotate(int directory, const char *name, const struct occupant *current)
{
    auto_free char *old_name = xasprintf("%s.old", name);
    auto_free char *older_name = xasprintf("%s.older", name);
    cleanup(occupant_deinit) struct occupant old = find_occupant(directory, old_name);
    cleanup(occupant_deinit) struct occupant older = find_occupant(directory, older_name);
    if (old.kind == OCCUPANT_BUSY || old.kind == OCCUPANT_FOREIGN)
        return false;
    bool has_older = older.kind == OCCUPANT_MOVABLE;
    if (old.kind == OCCUPANT_MOVABLE && is_failed_run(current)) {
        bool is_saved = has_older && !(is_failed_run(&older) && !is_failed_run(&old));
        if (!is_saved && (older.kind == OCCUPANT_BUSY || older.kind == OCCUPANT_FOREIGN ||
                          renameat(directory, old_name, directory, older_name) < 0))
            return false;
    } else if (old.kind == OCCUPANT_MOVABLE && has_older) {
        unlinkat(directory, older_name, 0);
    }
    return renameat(directory, name, directory, old_name) == 0;
}

/* A run that began beside this one may be over already. */
static bool is_newer(const struct occupant *occupant, const struct output_file *file)
{
    const struct timespec *changed = &occupant->status.st_ctim;
    return changed->tv_sec != file->opened.tv_sec ? changed->tv_sec > file->opened.tv_sec
                                                  : changed->tv_nsec > file->opened.tv_nsec;
}

static struct error *commit_numbered(struct output_file *file, const char *name, const char *reason)
{
    auto_free char *wanted = xstrdup(file->path);
    int stem = (int)(strlen(name) - (ends_with(name, ".weft") ? strlen(".weft") : 0));
    for (unsigned number = 2;; number++) {
        auto_free char *numbered = xasprintf("%.*s.%u%s", stem, name, number, name + stem);
        struct error *error = output_file_commit_new(file, numbered);
        if (!error)
            log_warning("%s %s, so this capture is %s", wanted, reason, file->path);
        if (!error || error->errnum != EEXIST)
            return error;
        error_destroy(error);
    }
}

struct error *capture_output_open(const char *path, struct output_file *file)
{
    TRY(output_file_open(path, 0600, file));
    if (file->named)
        return NULL;
    auto_close int existing = file_open_handle(path_open(path));
    struct stat status = {0};
    if (existing >= 0 && fstat(existing, &status) == 0 && status.st_size &&
        !file_is_capture(existing)) {
        return error_cure(error_new("%s is not a capture, and would be lost", path),
                          "choose another path with -o, or remove it");
    }
    /* At the commit, reading it would hold pyweft up just as an interpreter starts. */
    if (existing >= 0 && status.st_size)
        is_failed_run(&(struct occupant){OCCUPANT_MOVABLE, existing, status});
    /* Where the file system has no locks, capture_output_restore mends what another run does. */
    flock(file->fd, LOCK_EX | LOCK_NB);
    return NULL;
}

struct error *capture_output_commit(struct output_file *file)
{
    static const char in_use[] = "is in use by another run";
    if (file->named)
        return NULL;
    if (!file_check_writes(file->fd))
        return output_error(errno, file->path);
    auto_free char *name = xstrdup(path_base(file->path));
    cleanup(occupant_deinit) struct occupant current = find_occupant(file->directory, name);
    if (current.kind == OCCUPANT_EMPTY)
        return output_file_commit(file);
    if (current.kind == OCCUPANT_FOREIGN)
        return commit_numbered(file, name, "is not a capture that pyweft may move");
    bool has_occupant = current.kind == OCCUPANT_MOVABLE;
    if (current.kind == OCCUPANT_BUSY || (has_occupant && is_newer(&current, file)))
        return commit_numbered(file, name, in_use);
    if (has_occupant && !rotate(file->directory, name, &current))
        return commit_numbered(file, name, "cannot be kept as a .old file");

    struct error *error = output_file_commit_new(file, name);
    if (error && error->errnum == EEXIST) {
        error_destroy(error);
        return commit_numbered(file, name, in_use);
    }
    if (error && has_occupant) {
        auto_free char *old_name = xasprintf("%s.old", name);
        renameat(file->directory, old_name, file->directory, name);
    }
    return error;
}

struct error *capture_output_restore(struct output_file *file)
{
    struct stat own, named;
    auto_close int handle = path_open(file->path);
    if (fstat(file->fd, &own) < 0 || !S_ISREG(own.st_mode) ||
        (fcntl(file->fd, F_GETFL) & O_ACCMODE) != O_RDWR ||
        (handle >= 0 && fstat(handle, &named) == 0 && is_same_file(&own, &named)))
        return NULL;

    auto_free char *parent = xstrdup(file->path);
    auto_close int directory = path_make_directories(dirname(parent), ACCESSPERMS);
    if (directory < 0)
        return output_error(errno, file->path);
    cleanup(output_file_deinit) struct output_file copy = {0};
    TRY(output_file_open(file->path, 0600, &copy));
    flock(copy.fd, LOCK_EX | LOCK_NB);
    if (!file_copy(file->fd, (uint64_t)own.st_size, copy.fd))
        return output_error(errno, file->path);
    TRY(capture_output_commit(&copy));
    struct output_file unnamed = *file;
    *file = copy;
    copy = unnamed;
    return NULL;
}

struct error *capture_output_check(const struct output_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size ||
        (fcntl(file->fd, F_GETFL) & O_ACCMODE) != O_RDWR || file_is_capture(file->fd))
        return NULL;
    return error_cure(error_new("%s was overwritten while it was being recorded", file->path),
                      "give -o a file that the program does not write");
}

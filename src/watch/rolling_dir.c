#include "watch/rolling_dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/output_file.h"
#include "base/files/path.h"
#include "base/log.h"

#define TWO_DIGITS "[0-9][0-9]"
#define SIX_DIGITS TWO_DIGITS TWO_DIGITS TWO_DIGITS
#define NAME_PATTERN TWO_DIGITS SIX_DIGITS "T" SIX_DIGITS ".[0-9]" TWO_DIGITS "Z"

enum {
    BLOCK_SIZE = 4096 /* of most file systems */
};

void path_list_deinit(path_list *list)
{
    vector_for_each(path, list)
        free(*path);
    vector_deinit(list);
}

struct error *rolling_dir_prepare(const struct rolling_dir *dir)
{
    auto_close int directory = path_make_directories(dir->directory, 0700);
    if (directory < 0 || faccessat(directory, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return path_error(errno, "write in", dir->directory);
    return NULL;
}

static char *path_at(const struct rolling_dir *dir, uint64_t wall_ns)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    char text[32];
    strftime(text, sizeof text, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &(struct tm){0}));
    return xasprintf("%s/%s.%03uZ%s", dir->directory, text,
                     (unsigned)(wall_ns % NS_PER_S / NS_PER_MS), dir->extension);
}

DEFINE_ORDER(compare_paths, char *, strcmp(*a, *b))

path_list rolling_dir_list(const struct rolling_dir *dir)
{
    path_list paths = {0};
    auto_close int handle = path_open(dir->directory);
    auto_close int fd = handle < 0 ? -1 : file_reopen(handle, O_RDONLY | O_DIRECTORY);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory)
        return paths;
    take_fd(&fd);
    auto_free char *pattern = xasprintf(NAME_PATTERN "%s", dir->extension);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            vector_push(&paths, xasprintf("%s/%s", dir->directory, entry->d_name));
    }
    closedir(directory);
    vector_sort(&paths, compare_paths);
    return paths;
}

static uint64_t on_disk(uint64_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

size_t rolling_dir_make_room(const struct rolling_dir *dir, uint64_t size)
{
    cleanup(path_list_deinit) path_list paths = rolling_dir_list(dir);
    uint64_t total = on_disk(size);
    size_t deleted = 0;
    for (size_t i = paths.size; i-- > 0;) {
        struct stat status;
        if (lstat(paths.data[i], &status) < 0)
            continue;
        total += on_disk((uint64_t)status.st_size);
        deleted += total > dir->budget && path_unlink(paths.data[i]) == 0;
    }
    return deleted;
}

static struct error *write_whole(const char *path, struct str contents, struct output_file *file)
{
    TRY(output_file_open(path, 0600, file));
    if (!file_write_all(file->fd, contents.data, contents.size) || fdatasync(file->fd) < 0)
        return output_error(errno, path);
    return NULL;
}

struct error *rolling_dir_add(const struct rolling_dir *dir, uint64_t wall_ns, struct str contents)
{
    TRY(rolling_dir_prepare(dir));
    auto_free char *first = path_at(dir, wall_ns);
    log_debug("writing %s", first);
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(write_whole(first, contents, &file));
    for (;; wall_ns += NS_PER_MS) {
        auto_free char *path = path_at(dir, wall_ns);
        struct error *error = output_file_commit_new(&file, path_base(path));
        if (!error || error->errnum != EEXIST)
            return error;
        error_destroy(error);
    }
}

struct error *rolling_dir_replace(const char *path, struct str contents)
{
    cleanup(output_file_deinit) struct output_file file = {0};
    TRY(write_whole(path, contents, &file));
    return output_file_commit(&file);
}

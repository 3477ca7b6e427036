#include "analysis/source/source_file.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text/source_text.h"
#include "base/text/text.h"
#include "capture/source.h"

enum {
    USER_LIMIT = 1024, /* each is tried on each file */
};

static bool may_read(int root, const char *path, struct user_ids user, const struct stat *expected)
{
    struct stat status;
    auto_close int fd = file_open_as(root, path, user);
    return fd >= 0 && fstat(fd, &status) == 0 && is_same_file(&status, expected);
}

/* A target chooses the paths, and so does whoever can write the capture. */
static bool is_theirs_to_name(const struct capture *capture, int fd, const struct stat *status)
{
    auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
    auto_free char *path = realpath(link, NULL);
    auto_close int root = open("/", O_PATH | O_CLOEXEC);
    struct stat file;
    if (fstat(capture->fd, &file) < 0 || capture->users.size > USER_LIMIT)
        return false;
    if (!user_is_ours(file.st_uid) &&
        !(path && may_read(root, path, (struct user_ids){file.st_uid, file.st_gid}, status)))
        return false;
    vector_for_each(user, &capture->users) {
        bool is_viewer = user->uid == geteuid();
        if (!is_viewer &&
            !(path && may_read(root, path, (struct user_ids){user->uid, user->gid}, status)))
            return false;
    }
    return true;
}

/* Whether an absolute path means here what it meant to every recorded process. */
static bool was_recorded_here(const struct capture *capture)
{
    struct utsname machine;
    uname(&machine);
    for (process_id id = 1; id < capture->processes.size; id++) {
        struct str host = capture_string(capture, capture_process_host(capture, id));
        if (host.size && strcmp(host.data, machine.nodename) != 0)
            return false;
    }
    vector_for_each(user, &capture->users) {
        if (user->uid == USER_STRANGER.uid)
            return false;
    }
    return true;
}

static bool changed_since_start(const struct stat *status, const struct capture_session *session)
{
    uint64_t changed_ns = clock_from_timespec(status->st_mtim);
    return changed_ns > session->start_ns + (uint64_t)session->wall_offset_ns;
}

static void split_lines(struct source_file *source)
{
    const char *line = buffer_str(&source->text).data, *end = line + source->text.size;
    while (line < end) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        size_t size = (size_t)((newline ? newline : end) - line);
        vector_push(&source->lines, (struct str){line, size});
        line += size + 1;
    }
}

/* Native code has no recorded sources, and neither have older captures. */
enum source_status source_file_read(const struct capture *capture, struct str file,
                                    struct source_file *source)
{
    *source = (struct source_file){0};
    const struct capture_source *recorded = capture_find_source(capture, file);
    if (recorded && !recorded->path)
        return SOURCE_CHANGED;
    auto_free char *path = text_to_path(recorded ? capture_string(capture, recorded->path) : file);
    auto_close int fd = *path == '/' ? file_open_regular(path) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return SOURCE_MISSING;
    if (!is_theirs_to_name(capture, fd, &status) ||
        (recorded && recorded->hash == SOURCE_HASH_WITHHELD))
        return SOURCE_FORBIDDEN;
    if (!file_read_all(fd, SOURCE_SIZE_LIMIT, &source->text))
        return errno == EFBIG ? SOURCE_TOO_LARGE : SOURCE_MISSING;
    struct str text = buffer_str(&source->text);
    if (!source_is_code(path, text) || (!recorded && !was_recorded_here(capture)))
        return SOURCE_MISSING;
    if (recorded ? recorded->hash != source_hash(text)
                 : changed_since_start(&status, &capture->session))
        return SOURCE_CHANGED;
    source_text_decode(&source->text);
    split_lines(source);
    return SOURCE_FOUND;
}

void source_file_deinit(struct source_file *source)
{
    buffer_deinit(&source->text);
    vector_deinit(&source->lines);
}

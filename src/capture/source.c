#include "capture/source.h"

#include <fcntl.h>
#include <limits.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "base/text/text.h"
#include "capture/origin.h"
#include "capture/write/writer_state.h"

enum {
    SEEN_LIMIT = 1 << 16, /* a server may fork without end */
};

uint64_t source_hash(struct str text)
{
    return XXH3_64bits(text.data, text.size);
}

bool source_is_code(const char *path, struct str text)
{
    static const char *const extensions[] = {".py",  ".pyw",   ".pyx", ".pxd", ".pxi", ".c",
                                             ".h",   ".cc",    ".cpp", ".cxx", ".hh",  ".hpp",
                                             ".inc", ".c.src", ".rs",  ".f90"};
    for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
        if (ends_with(path, extensions[i]))
            return true;
    }
    return starts_with(text.data, "#!") &&
           memmem(text.data, strcspn(text.data, "\n"), "python", strlen("python"));
}

uint32_t source_package_depth(struct root root, const char *path)
{
    uint32_t depth = 0;
    size_t size = strlen(path);
    for (const char *slash; size < PATH_MAX && (slash = memrchr(path, '/', size)) && slash > path;
         depth++) {
        size = (size_t)(slash - path);
        auto_free char *marker = xasprintf("%.*s/__init__.py", (int)size, path);
        auto_close int handle = root_find(root, marker);
        if (handle < 0)
            break;
    }
    return depth;
}

static bool is_first_sight(struct capture_writer *writer, uint64_t key)
{
    if (map_get(&writer->seen_sources, key))
        return false;
    if (writer->seen_sources.size >= SEEN_LIMIT)
        map_deinit(&writer->seen_sources);
    map_put(&writer->seen_sources, key, true);
    return true;
}

/* NULL if the process has gone. */
static char *absolute_path(struct root root, pid_t pid, const char *path)
{
    if (*path == '/')
        return xstrdup(path);
    char directory[PATH_MAX] = "";
    auto_free char *link = xasprintf("/proc/%d/cwd", live_thread(pid));
    if (readlink(link, directory, sizeof directory - 1) < 0)
        return NULL;
    auto_free char *outer = xasprintf("%s/%s", directory, path);
    return xstrdup(root_inner_path(root, outer));
}

/* The answer is kept for each top-level package, since finding it reads a whole directory. */
static bool is_installed(struct capture_writer *writer, struct root root, const char *path,
                         uint32_t depth, dev_t device)
{
    if (strstr(path, "-packages/") || strstr(path, "/lib/python3.")) /* the path says so itself */
        return false;
    auto_free char *directory = xstrdup(path);
    char *slash = strrchr(directory, '/');
    for (; depth; depth--) {
        *slash = '\0';
        slash = strrchr(directory, '/');
    }
    uint64_t key = XXH3_64bits_withSeed(directory, strlen(directory), device);
    uint64_t known = map_get(&writer->seen_sources, key);
    if (!known) {
        *slash = '\0';
        known = 1 + origin_is_installed(root, *directory ? directory : "/", slash + 1);
        map_put(&writer->seen_sources, key, known);
    }
    return known == 2;
}

bool capture_is_new_source(struct capture_writer *writer, pid_t pid, string_id file)
{
    return pid && file && intern_get(&writer->strings, file).data[0] != '<' &&
           is_first_sight(writer, (uint64_t)pid << 32 | file);
}

/* That is kept as a sighting of no file. */
bool capture_has_last_user(const struct capture_writer *writer, pid_t pid)
{
    return map_get(&writer->seen_sources, (uint64_t)pid << 32);
}

void capture_set_has_last_user(struct capture_writer *writer, pid_t pid)
{
    is_first_sight(writer, (uint64_t)pid << 32);
}

/* Without a note, a view would look for the file at this path in its own root. */
void capture_withhold_source(struct capture_writer *writer, string_id file)
{
    auto_free char *named = text_to_path(intern_get(&writer->strings, file));
    auto_free char *path = *named == '/' ? realpath(named, NULL) : NULL;
    auto_close int root = open("/", O_PATH | O_CLOEXEC);
    auto_close int fd = path ? file_open_as(root, path, USER_STRANGER) : -1;
    if (path && fd < 0)
        capture_add_source(writer, &(struct capture_source){.file = file,
                                                            .path = file,
                                                            .hash = SOURCE_HASH_WITHHELD,
                                                            .package_depth = source_package_depth(
                                                                (struct root){0}, named)});
}

void capture_note_source(struct capture_writer *writer, pid_t pid, string_id file)
{
    cleanup(root_deinit) struct root root = root_of_process(pid);
    auto_free char *named = text_to_path(intern_get(&writer->strings, file));
    auto_free char *path = absolute_path(root, pid, named);
    auto_close int fd = path ? root_open_regular(root, path) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;

    /* The workers of a pool all name the same files, which are read once. */
    uint64_t version[] = {file, status.st_dev, status.st_ino, (uint64_t)status.st_ctim.tv_sec,
                          (uint64_t)status.st_ctim.tv_nsec};
    cleanup(buffer_deinit) struct buffer text = {0};
    if (!is_first_sight(writer, XXH3_64bits(version, sizeof version)) ||
        !file_read_all(fd, SOURCE_SIZE_LIMIT, &text) || !source_is_code(path, buffer_str(&text)))
        return;
    uint32_t depth = source_package_depth(root, path);
    struct str entry_module = origin_entry_module(path, buffer_str(&text));
    capture_add_source(writer,
                       &(struct capture_source){
                           .file = file,
                           .path = capture_add_string(writer, str_from(path)),
                           .hash = source_hash(buffer_str(&text)),
                           .package_depth = depth,
                           .is_installed = is_installed(writer, root, path, depth, status.st_dev),
                           .entry_module = capture_add_string(writer, entry_module),
                       });
}

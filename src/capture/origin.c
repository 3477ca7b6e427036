#include "capture/origin.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"

enum {
    RECORD_SIZE_LIMIT = 8 << 20,
    LAUNCHER_SIZE_LIMIT = 2000, /* setuptools writes the longest, of about 1,000 bytes */
    ENTRY_LIMIT = 4096,         /* of a directory, so that a huge one cannot stall the recording */
};

static bool has_file(struct root root, const char *directory, const char *name)
{
    auto_free char *path = xasprintf("%s/%s", directory, name);
    auto_close int handle = root_find(root, path);
    return handle >= 0;
}

/* A RECORD has a line for each file that was installed: "yaml/loader.py,sha256=...,2061". */
static bool record_lists(struct root root, const char *directory, const char *info, const char *top)
{
    auto_free char *path = xasprintf("%s/%s/RECORD", directory, info);
    auto_close int fd = root_open_regular(root, path);
    cleanup(buffer_deinit) struct buffer text = {0};
    if (fd < 0 || !file_read_all(fd, RECORD_SIZE_LIMIT, &text))
        return false;
    size_t size = strlen(top);
    for (struct str rest = buffer_str(&text); rest.size;) {
        struct str line = str_next_piece(&rest, '\n');
        if (line.size > size && memcmp(line.data, top, size) == 0 && strchr("/,", line.data[size]))
            return true;
    }
    return false;
}

bool origin_is_installed(struct root root, const char *directory, const char *top)
{
    if (has_file(root, directory, "os.py") && has_file(root, directory, "encodings/aliases.py"))
        return true;
    auto_close int handle = root_find(root, directory);
    auto_close int fd = handle < 0 ? -1 : file_reopen(handle, O_RDONLY | O_DIRECTORY);
    DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return false;
    take_fd(&fd);
    bool is_listed = false;
    struct dirent *entry;
    for (int count = 0; !is_listed && count < ENTRY_LIMIT && (entry = readdir(entries)); count++) {
        is_listed = ends_with(entry->d_name, ".dist-info") &&
                    record_lists(root, directory, entry->d_name, top);
    }
    closedir(entries);
    return is_listed;
}

struct str origin_entry_module(const char *path, struct str text)
{
    static const char by_metadata[] = "exit(load_entry_point('", by_import[] = "from ";
    struct str module = {"", 0};
    if (!strstr(path, "/bin/") || text.size > LAUNCHER_SIZE_LIMIT ||
        !strstr(text.data, "sys.exit("))
        return module;
    const char *name = strstr(text.data, by_metadata);
    if (name) {
        name += strlen(by_metadata);
        return (struct str){name, strcspn(name, "='")};
    }
    /* A script that defines anything is somebody's program. */
    if (strstr(text.data, "\ndef ") || strstr(text.data, "\nclass "))
        return module;
    while (text.size) {
        const char *line = str_next_piece(&text, '\n').data;
        line += strspn(line, " ");
        if (starts_with(line, by_import)) {
            name = line + strlen(by_import);
            module = (struct str){name, strcspn(name, " \n")};
        }
    }
    return module;
}

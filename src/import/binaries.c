#include "import/binaries.h"

#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/log.h"

enum {
    LARGEST_PAGE_SIZE = 64 << 10
};

/* The mapping is an executable segment, widened to whole pages. */
static bool fits(const struct gperftools_mapping *mapping, const struct elf_file *file)
{
    uint64_t end = mapping->offset + (mapping->end - mapping->start);
    vector_for_each(segment, &file->segments) {
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment->p_offset - mapping->offset < LARGEST_PAGE_SIZE &&
            end - (segment->p_offset + segment->p_filesz) < LARGEST_PAGE_SIZE)
            return true;
    }
    return false;
}

static struct error *open_fitting(const struct gperftools_mapping *mapping, int fd,
                                  const char *path, struct elf_file *file)
{
    TRY(elf_file_open(fd, path, file));
    TRY(elf_file_check(file, path));
    return fits(mapping, file) ? NULL : error_new("%s is not the file that was profiled", path);
}

static struct error *open_in_place(const struct gperftools_mapping *mapping,
                                   struct timespec profile_written, struct elf_file *file)
{
    const char *path = mapping->path;
    struct stat status;
    int fd = file_open_regular(path);
    if (fd < 0)
        return error_errno(errno, "cannot read %s", path);
    TRY(open_fitting(mapping, fd, path, file));
    if (fstat(file->fd, &status) < 0 || (mapping->inode && status.st_ino != mapping->inode))
        return error_new("%s is not the file that was profiled, or is a copy of it", path);
    int order = COMPARE(status.st_mtim.tv_sec, profile_written.tv_sec);
    if (order > 0 || (order == 0 && status.st_mtim.tv_nsec > profile_written.tv_nsec))
        return error_new("%s has changed since the profile was written", path);
    return NULL;
}

static bool usable(struct error *error, const char *advice, struct elf_file *file)
{
    if (!error)
        return true;
    log_warning("%s; %s", error->message, advice);
    error_destroy(error);
    elf_file_deinit(file);
    return false;
}

static bool try_vouched(const struct gperftools_mapping *mapping, const char *directory,
                        const char *name, struct elf_file *file)
{
    auto_free char *path = xasprintf("%s/%s", directory, name);
    int fd = file_open_regular(path);
    return fd >= 0 && usable(open_fitting(mapping, fd, path, file), "it is not used", file);
}

void import_open_binary(const struct gperftools_mapping *mapping, struct timespec profile_written,
                        const struct naming_options *options, struct elf_file *file)
{
    if (!*mapping->path || mapping->path[0] == '[')
        return;
    vector_for_each(directory, &options->debug_directories) {
        if (try_vouched(mapping, *directory, mapping->path + (mapping->path[0] == '/'), file) ||
            try_vouched(mapping, *directory, path_base(mapping->path), file))
            return;
    }
    usable(open_in_place(mapping, profile_written, file),
           "to name its frames, give --debug-dir a directory with the same build", file);
}

#include "symbols/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/path.h"

enum {
    /* Seeds the checksum that ends each entry. Raise it when the contents of any kind change. */
    FORMAT = 1,
    TOTAL_SIZE_LIMIT = 256 << 20,
    LARGEST_ENTRY = TOTAL_SIZE_LIMIT / 4,
    SMALLEST_ENTRY = 32 << 10,
    /* A file that changes again within one tick of its file system's clock keeps its times. */
    SETTLING_SECONDS = 3,
    USE_PRECISION_SECONDS = 3600,
};

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Each level is made by itself, or a umask could leave it open to the group, and so unusable. */
static int open_directory(void)
{
    const char *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    cleanup(buffer_deinit) struct buffer path = {0};
    if (caches && *caches == '/')
        buffer_printf(&path, "%s", caches);
    else if (home && *home == '/' && access(home, F_OK) == 0)
        buffer_printf(&path, "%s/.cache", home);
    else
        return -1;
    static const char *const levels[] = {"", "/pyweft", "/symbols"};
    auto_close int directory = -1;
    for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
        cleanup_close(&directory);
        buffer_printf(&path, "%s", levels[i]);
        if ((directory = path_make_own_directories(buffer_str(&path).data, S_IRWXU)) < 0)
            return -1;
    }
    struct stat status;
    return fstat(directory, &status) == 0 && is_private(&status) ? take_fd(&directory) : -1;
}

/*
 * A build id alone would not do. Some files have none, a stripped or damaged copy has the same one,
 * and a target could give its own file that of the host's libc.
 */
void disk_cache_init(struct disk_cache *cache, const struct elf_file *file)
{
    *cache = (struct disk_cache){0};
    struct stat status;
    if (fstat(file->fd, &status) < 0 || status.st_ctime > time(NULL) - SETTLING_SECONDS ||
        (cache->directory = open_directory()) < 0)
        return;
    cache->prefix =
        xasprintf("%.40s-%jx-%jx-%jx-%jx-%lx", file->build_id ? file->build_id : "none",
                  (uintmax_t)status.st_dev, (uintmax_t)status.st_ino, (uintmax_t)status.st_size,
                  (uintmax_t)status.st_ctime, (unsigned long)status.st_ctim.tv_nsec);
}

void disk_cache_deinit(struct disk_cache *cache)
{
    if (cache->prefix)
        close(cache->directory);
    free(cache->prefix);
    cache->prefix = NULL;
}

static char *name_of(const struct disk_cache *cache, const char *kind, uint64_t number)
{
    return xasprintf("%s.%s%" PRIu64, cache->prefix, kind, number);
}

static uint64_t checksum_of(struct str contents)
{
    return XXH3_64bits_withSeed(contents.data, contents.size, FORMAT);
}

struct str disk_cache_map(const struct disk_cache *cache, const char *kind, uint64_t number)
{
    if (!cache->prefix)
        return (struct str){0};
    auto_free char *name = name_of(cache, kind, number);
    auto_close int fd =
        openat(cache->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    uint64_t checksum;
    if (fd < 0 || fstat(fd, &status) < 0 || !is_private(&status) ||
        status.st_size < SMALLEST_ENTRY || status.st_size > TOTAL_SIZE_LIMIT)
        return (struct str){0};
    char *data = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return (struct str){0};
    struct str entry = {data, (size_t)status.st_size - sizeof checksum};
    memcpy(&checksum, data + entry.size, sizeof checksum);
    if (checksum != checksum_of(entry))
        disk_cache_unmap(&entry);
    else if (status.st_mtime < time(NULL) - USE_PRECISION_SECONDS)
        futimens(fd, NULL);
    return entry;
}

void disk_cache_unmap(struct str *entry)
{
    if (entry->data)
        munmap((void *)entry->data, entry->size + sizeof(uint64_t));
    *entry = (struct str){0};
}

struct stored {
    time_t used;
    uint64_t size;
    char *name;
};

DEFINE_ORDER(compare_uses, struct stored, COMPARE(b->used, a->used))

/* What a killed run has left half written goes the same way. */
static void make_room(int directory, uint64_t size)
{
    struct dirent **names;
    int count = scandirat(directory, ".", &names, NULL, NULL);
    if (count < 0)
        return;
    auto_vector VECTOR(struct stored) entries = {0};
    for (int i = 0; i < count; i++) {
        struct stat status;
        char *name = names[i]->d_name;
        if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
            vector_push(&entries, (struct stored){status.st_mtime, (uint64_t)status.st_size, name});
    }
    vector_sort(&entries, compare_uses);
    vector_for_each(entry, &entries) {
        if ((size += entry->size) > TOTAL_SIZE_LIMIT)
            unlinkat(directory, entry->name, 0);
    }
    for (int i = 0; i < count; i++)
        free(names[i]);
    free(names);
}

/* The last of a disk is left to the capture, and a write past the limit would raise a signal. */
static bool may_write(int directory, uint64_t size)
{
    struct statvfs volume;
    struct rlimit limit;
    return fstatvfs(directory, &volume) == 0 &&
           (uint64_t)volume.f_bavail * volume.f_frsize > TOTAL_SIZE_LIMIT &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size;
}

void disk_cache_store(const struct disk_cache *cache, const char *kind, uint64_t number,
                      struct str contents)
{
    uint64_t size = contents.size + sizeof(uint64_t);
    if (!cache->prefix || size < SMALLEST_ENTRY || size > LARGEST_ENTRY ||
        !may_write(cache->directory, size))
        return;
    make_room(cache->directory, size);
    auto_free char *name = name_of(cache, kind, number);
    auto_free char *temporary = xasprintf("%s.%d", name, getpid());
    auto_close int fd = openat(cache->directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                               S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    uint64_t checksum = checksum_of(contents);
    if (!file_write_all(fd, contents.data, contents.size) ||
        !file_write_all(fd, &checksum, sizeof checksum) ||
        renameat(cache->directory, temporary, cache->directory, name) < 0)
        unlinkat(cache->directory, temporary, 0);
}

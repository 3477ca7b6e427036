#include "inject/loading.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "inject/seccomp.h"
#include "target/proc/maps.h"

/* With this before a copy's name, its mapping has the library's own base name. */
#define COPY_DIRECTORY "pyweft/"
#define COPY_PREFIX "/memfd:" COPY_DIRECTORY

static struct error *call(struct injector *injector, uint64_t function, const char *text,
                          uint64_t number, uint64_t patience_ns)
{
    if (!function)
        return NULL;
    TRY(injector_call(injector, function, text, number));
    return injector_stop(injector, patience_ns);
}

static struct error *call_dlopen(struct injector *injector, const char *path, uint64_t patience_ns)
{
    uint64_t function = injector_symbol(injector, NULL, "dlopen");
    injector->has_called_dlopen = function;
    if (!function) /* before glibc 2.34, in a program without libdl */
        function = injector_symbol(injector, NULL, "__libc_dlopen_mode");
    return call(injector, function, path, RTLD_NOW, patience_ns);
}

struct error *load_by_path(struct injector *injector, const char *path, uint64_t patience_ns)
{
    struct stat ours, its;
    auto_free char *inner = xasprintf("/proc/%d/root%s", injector->tid, path);
    bool is_same = stat(path, &ours) == 0 && stat(inner, &its) == 0 && ours.st_ino == its.st_ino &&
                   ours.st_size == its.st_size;
    return is_same ? call_dlopen(injector, path, patience_ns) : NULL;
}

/* An injected call gives no result, so the descriptor is found by its name. -1 if there is none. */
static int find_copy(pid_t tid)
{
    auto_free char *path = xasprintf("/proc/%d/fd", tid);
    DIR *directory = opendir(path);
    if (!directory)
        return -1;
    int found = -1;
    for (const struct dirent *entry; found < 0 && (entry = readdir(directory));) {
        char link[sizeof COPY_PREFIX] = "";
        if (readlinkat(dirfd(directory), entry->d_name, link, sizeof link - 1) > 0 &&
            strcmp(link, COPY_PREFIX) == 0)
            found = (int)strtol(entry->d_name, NULL, 10);
    }
    closedir(directory);
    return found;
}

/* The process could put any file under that number meanwhile, so it is checked once it is held. */
static bool fill_copy(pid_t tid, int number, const char *path)
{
    struct stat status;
    char link[sizeof COPY_PREFIX] = "";
    auto_free char *its_path = xasprintf("/proc/%d/fd/%d", tid, number);
    auto_close int handle = open(its_path, O_PATH | O_CLOEXEC);
    auto_free char *own_path = xasprintf("/proc/self/fd/%d", handle);
    if (readlink(own_path, link, sizeof link - 1) < 0 || strcmp(link, COPY_PREFIX) != 0 ||
        fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) || status.st_nlink)
        return false;
    auto_close int to = file_reopen(handle, O_WRONLY);
    auto_close int from = file_open_regular(path);
    return to >= 0 && fstat(from, &status) == 0 && file_copy(from, (uint64_t)status.st_size, to);
}

struct error *load_copy(struct injector *injector, const char *path, uint64_t patience_ns)
{
    static const struct expected_call calls[] = {EXPECTED_CALL(memfd_create, 0, MFD_CLOEXEC), {0}};
    TRY(seccomp_check_stopped(injector->pid, injector->tid, calls));
    auto_free char *name = xasprintf(COPY_DIRECTORY "%s", path_base(path));
    if (find_copy(injector->tid) < 0) /* a pyweft that was killed here may have left one */
        TRY(call(injector, injector_symbol(injector, NULL, "memfd_create"), name, MFD_CLOEXEC,
                 patience_ns));
    int number = find_copy(injector->tid);
    if (number < 0)
        return NULL;
    /* The loader remembers the path, so it is spelled as the program would never spell it. */
    auto_free char *inner = xasprintf("/proc/thread-self/./fd/./%d", number);
    if (fill_copy(injector->tid, number, path))
        TRY(call_dlopen(injector, inner, patience_ns));
    if (find_copy(injector->tid) != number)
        return NULL;
    return call(injector, injector_symbol(injector, NULL, "close"), NULL, (uint64_t)number,
                patience_ns);
}

char *loaded_copy_path(pid_t pid)
{
    cleanup(maps_deinit) struct maps maps = {0};
    pid = live_thread(pid);
    maps_read(pid, &maps);
    vector_for_each(line, &maps.lines) {
        if (line->executable && starts_with(line->path, COPY_PREFIX))
            return xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, line->start,
                             line->end);
    }
    return NULL;
}

#include "symbols/search/debuginfod.h"

#include <dlfcn.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/path.h"
#include "base/log.h"

/* From elfutils/debuginfod.h, so that building needs no more than running does. */
typedef void *begin_function(void);
typedef void end_function(void *client);
typedef int find_function(void *client, const char *build_id, int size_or_0_for_text, char **path);

/* Where the library will put it, as debuginfod-client-config(7) has it. */
static char *cache_path(void)
{
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME") ? getenv("HOME") : "/";
    if (chosen)
        return xstrdup(chosen);
    char *legacy = xasprintf("%s/.debuginfod_client_cache", home);
    if (access(legacy, F_OK) == 0)
        return legacy;
    free(legacy);
    return caches && *caches ? xasprintf("%s/debuginfod_client", caches)
                             : xasprintf("%s/.cache/debuginfod_client", home);
}

/* The library follows links there as it writes and deletes, and sudo may have kept HOME. */
static bool is_cache_safe(void)
{
    if (geteuid() != 0)
        return true;
    auto_free char *path = cache_path();
    auto_close int directory = path_make_own_directories(path, 0700);
    struct stat status;
    if (directory >= 0 && fstat(directory, &status) == 0 && !(status.st_mode & S_IWOTH))
        return setenv("DEBUGINFOD_CACHE_PATH", path, true) == 0;
    log_warning("debuginfod is not asked, as its cache %s %s; set DEBUGINFOD_CACHE_PATH to a "
                "directory that only root can write",
                path,
                directory >= 0 || errno == EPERM ? "is open to another user" : "cannot be made");
    return false;
}

char *debuginfod_fetch(enum debuginfod_kind kind, const char *build_id)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")] || !is_cache_safe())
        return NULL;
    /* It stays loaded: it brings libcurl, whose global state does not survive unloading. */
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library) {
        log_warning("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is missing; install "
                    "libdebuginfod1");
        return NULL;
    }
    begin_function *begin = (begin_function *)dlsym(library, "debuginfod_begin");
    end_function *end = (end_function *)dlsym(library, "debuginfod_end");
    find_function *find = (find_function *)dlsym(library, kind == DEBUGINFOD_EXECUTABLE
                                                              ? "debuginfod_find_executable"
                                                              : "debuginfod_find_debuginfo");
    void *client = begin && end && find ? begin() : NULL;
    if (!client)
        return NULL;

    char *path = NULL;
    auto_close int fd = find(client, build_id, 0, &path);
    end(client);
    if (fd >= 0)
        return path;
    if (fd != -ENOENT)
        log_warning("debuginfod failed for build id %s: %s", build_id, strerror(-fd));
    return NULL;
}

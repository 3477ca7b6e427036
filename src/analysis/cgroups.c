#include "analysis/cgroups.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/str.h"

static const char *without_mount(const char *pattern)
{
    static const char *const mounts[] = {"/sys/fs/cgroup/unified/", "/sys/fs/cgroup/systemd/",
                                         "/sys/fs/cgroup/memory/", "/sys/fs/cgroup/"};
    for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
        if (starts_with(pattern, mounts[i]))
            return pattern + strlen(mounts[i]) - 1;
    }
    return pattern;
}

bool cgroup_matches(const char *pattern, const char *path)
{
    auto_free char *glob = xstrdup(without_mount(pattern));
    for (size_t size = strlen(glob); size && glob[size - 1] == '/';)
        glob[--size] = '\0';
    /* systemd writes "-" in a unit's name as "\x2d", so a backslash stands for itself. */
    const int flags = FNM_LEADING_DIR | FNM_NOESCAPE;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (*pattern == '/')
            return fnmatch(glob, path, flags) == 0;
        if (fnmatch(glob, slash + 1, flags) == 0)
            return true;
    }
    return false;
}

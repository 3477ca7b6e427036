#include "symbols/search/debug_package.h"

#include <glob.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"

enum {
    LIST_SIZE_LIMIT = 64 << 20
};

/* With /usr merged, a package may list /lib/NAME for what the kernel calls /usr/lib/NAME. */
static bool lists_file(struct str list, const char *path)
{
    auto_free char *full = xasprintf("\n%s\n", path);
    auto_free char *merged = xasprintf("\n%s\n", path + (starts_with(path, "/usr/") ? 4 : 0));
    return memmem(list.data, list.size, full, strlen(full)) ||
           memmem(list.data, list.size, merged, strlen(merged));
}

static char *dpkg_owner(const char *path)
{
    glob_t lists;
    if (glob("/var/lib/dpkg/info/*.list", GLOB_NOSORT, NULL, &lists) != 0)
        return NULL;
    cleanup(buffer_deinit) struct buffer list = {0};
    char *owner = NULL;
    for (size_t i = 0; i < lists.gl_pathc && !owner; i++) {
        list.size = 0;
        if (!file_read_path(lists.gl_pathv[i], LIST_SIZE_LIMIT, &list) ||
            !lists_file(buffer_str(&list), path))
            continue;
        owner = xstrdup(path_base(lists.gl_pathv[i])); /* NAME.list or NAME:ARCH.list */
        owner[MIN(strcspn(owner, ":"), strlen(owner) - strlen(".list"))] = '\0';
    }
    globfree(&lists);
    return owner;
}

/* CPython and glibc have their debug files in the main archive, under names of their own. */
static char *debian_advice(const char *owner)
{
    const char *python = starts_with(owner, "lib") ? owner + 3 : owner;
    if (starts_with(python, "python3."))
        return xasprintf("install %.*s-dbg", (int)strcspn(python, "-"), python);
    if (strcmp(owner, "libc6") == 0)
        return xstrdup("install libc6-dbg");
    return xasprintf("install %s-dbgsym, or set DEBUGINFOD_URLS", owner);
}

char *debug_package_advice(const char *path)
{
    auto_free char *real = realpath(path, NULL);
    path = real ? real : path;
    bool in_system = (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/")) ||
                     starts_with(path, "/lib") || starts_with(path, "/bin/");
    auto_free char *owner = in_system ? dpkg_owner(path) : NULL;
    if (owner)
        return debian_advice(owner);
    if (in_system && access("/usr/bin/dnf", X_OK) == 0)
        return xasprintf("run 'dnf debuginfo-install' for the package that owns %s", path);
    return xstrdup("build it with -g and do not strip it, or name its debug file's directory "
                   "with --debug-dir");
}

#include "target/proc/cgroup.h"

#include "base/cleanup.h"
#include "target/proc/procfs.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define LARGEST_LIMIT (UINT64_C(1) << 62)

/* Where both are mounted, the memory controller is version 1's. */
static const struct cgroup_version {
    const char *marker; /* what comes before the path in /proc/PID/cgroup */
    const char *mount, *limit, *usage, *reclaimable, *events;
} versions[] = {
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "\ntotal_inactive_file ", "memory.oom_control"},
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "\ninactive_file ", "memory.events"},
};

/* Under version 1 a process has a group in each hierarchy, and most of those are the root. */
char *cgroup_path(pid_t pid)
{
    static const char *const markers[] = {"\n0::/", ":name=systemd:/", ":memory:/"};
    cleanup(buffer_deinit) struct buffer membership = {0};
    buffer_put_u8(&membership, '\n');
    if (!procfs_read(pid, "cgroup", &membership))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(markers); i++) {
        const char *line = strstr(buffer_str(&membership).data, markers[i]);
        const char *path = line ? line + strlen(markers[i]) - 1 : "";
        if (strcspn(path, "\n") > 1)
            return xasprintf("%.*s", (int)strcspn(path, "\n"), path);
    }
    return xstrdup("/");
}

static bool go_up(const struct cgroup_version *version, char *directory)
{
    if (strlen(directory) <= strlen(version->mount))
        return false;
    *strrchr(directory, '/') = '\0';
    return true;
}

bool cgroup_find(pid_t pid, struct cgroup *group)
{
    *group = (struct cgroup){0};
    cleanup(buffer_deinit) struct buffer membership = {0};
    procfs_read(pid, "cgroup", &membership);
    const char *path = NULL;
    for (size_t i = 0; !path && i < ARRAY_SIZE(versions); i++) {
        group->version = &versions[i];
        path = strstr(buffer_str(&membership).data, versions[i].marker);
    }
    const struct cgroup_version *version = group->version;
    if (!path || starts_with(path += strlen(version->marker), "/..") || *path != '/')
        return false;
    group->directory = xasprintf("%s%.*s", version->mount, (int)strcspn(path, "\n"), path);
    /* A container may have its own group mounted as the root, and yet see the whole path. */
    while (procfs_number(group->directory, version->usage, "", UINT64_MAX) == UINT64_MAX) {
        if (!go_up(version, group->directory))
            return false;
    }
    return true;
}

void cgroup_deinit(struct cgroup *group)
{
    free(group->directory);
    *group = (struct cgroup){0};
}

static uint64_t read_use(const struct cgroup_version *version, const char *directory)
{
    uint64_t usage = procfs_number(directory, version->usage, "", 0);
    uint64_t reclaimable = procfs_number(directory, "memory.stat", version->reclaimable, 0);
    return usage - MIN(usage, reclaimable);
}

bool cgroup_read_memory(const struct cgroup *group, struct cgroup_memory *memory)
{
    const struct cgroup_version *version = group->version;
    *memory = (struct cgroup_memory){
        .kills = procfs_number(group->directory, version->events, "\noom_kill ", 0)};
    auto_free char *directory = xstrdup(group->directory);
    uint64_t least_room = UINT64_MAX;
    do {
        uint64_t limit = procfs_number(directory, version->limit, "", UINT64_MAX);
        if (limit > LARGEST_LIMIT)
            continue;
        uint64_t use = read_use(version, directory), room = limit - MIN(limit, use);
        if (room < least_room) {
            least_room = room;
            memory->use = use;
            memory->limit = limit;
        }
    } while (go_up(version, directory));
    if (!memory->limit)
        memory->use = read_use(version, group->directory);
    return memory->use;
}

/* A process's control groups and their memory accounts, in either version of cgroups. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The path of its group, such as /system.slice/shop.service, for the caller to free. Or NULL. */
char *cgroup_path(pid_t pid);

struct cgroup {
    const struct cgroup_version *version;
    char *directory;
};

/* False if no memory controller shows the process. `group` needs cgroup_deinit either way. */
bool cgroup_find(pid_t pid, struct cgroup *group);

/* Accepts a zeroed one. */
void cgroup_deinit(struct cgroup *group);

struct cgroup_memory {
    uint64_t use;   /* without the file cache that is given up first, as `docker stats` counts it */
    uint64_t limit; /* 0 for none */
    uint64_t kills; /* of the group's processes, for want of memory, since the group was made */
};

/* The use and limit are those of the group or ancestor with least room. False if it has gone. */
bool cgroup_read_memory(const struct cgroup *group, struct cgroup_memory *memory);

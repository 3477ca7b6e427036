#include "heap/budget.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/files/file.h"
#include "base/text/units.h"
#include "target/proc/cgroup.h"
#include "target/proc/procfs.h"

static uint64_t room_below(uint64_t limit, uint64_t used)
{
    return limit - MIN(limit, used);
}

static uint64_t cgroup_room(void)
{
    cleanup(cgroup_deinit) struct cgroup group;
    struct cgroup_memory memory;
    if (!cgroup_find(getpid(), &group) || !cgroup_read_memory(&group, &memory) || !memory.limit)
        return UINT64_MAX;
    return room_below(memory.limit, memory.use);
}

/* Growing arrays reserve up to twice what they use, and these limits count what is reserved. */
static uint64_t resource_room(int resource, const char *usage_key)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return room_below(limit.rlim_cur, 1024 * procfs_number("/proc/self", "status", usage_key, 0)) /
           2;
}

uint64_t budget_available(void)
{
    const uint64_t rooms[] = {
        1024 * procfs_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX / 1024),
        cgroup_room(),
        resource_room(RLIMIT_AS, "VmSize:"),
        resource_room(RLIMIT_DATA, "VmData:"),
    };
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(rooms); i++)
        least = MIN(least, rooms[i]);
    return least - least / 8; /* the target may be growing */
}

void budget_volunteer(void)
{
    auto_close int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    file_write_all(fd, "1000", strlen("1000"));
}

struct error *budget_check(uint64_t budget, uint64_t needed)
{
    if (needed <= budget)
        return NULL;
    return error_cure(
        error_new("the heap is too large: reading it needs %s of memory or more, and %s can be had",
                  format_size(needed).text, format_size(budget).text),
        "read a core of it ('gcore PID') on a larger machine, or allow more with --max-memory");
}

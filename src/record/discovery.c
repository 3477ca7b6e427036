#include "record/discovery.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"

enum {
    LOOK_INTERVAL_NS = 250 * NS_PER_MS,
    INTERVAL_PER_PROCESS_NS = 4 * NS_PER_MS, /* listing one takes a few microseconds */
    LONGEST_INTERVAL_NS = 2000 * NS_PER_MS,
    /* A process may exec or load Python at any time, but mostly does so when it is young. */
    LONGEST_PATIENCE = 128, /* in looks */
    LIST_SIZE_LIMIT = 64 << 20,
};

#define TAKEN UINT64_MAX

struct discovery {
    struct source source;
    struct registry *registry;
    char *directory; /* of the cgroup; or NULL */
    discovery_taker *take;
    void *context;
    struct map ages; /* pid -> the looks that have met it, or TAKEN */
    uint64_t next_look_ns;
    long last_pid; /* that the kernel had given out before the last listing; 0 if it does not say */
};

static void list_cgroup(const char *directory, pid_list *pids)
{
    auto_free char *path = xasprintf("%s/cgroup.procs", directory);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    cleanup(buffer_deinit) struct buffer list = {0};
    file_read_all(fd, LIST_SIZE_LIMIT, &list);
    for (char *at = (char *)buffer_str(&list).data, *end;; at = end) {
        pid_t pid = (pid_t)strtol(at, &end, 10);
        if (end == at)
            break;
        if (pid > 0) /* 0 is one outside pyweft's PID namespace */
            vector_push(pids, pid);
    }
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        auto_free char *child = xasprintf("%s/%s", directory, entry->d_name);
        list_cgroup(child, pids);
    }
    closedir(entries);
}

/* By the name of a mapped file: a directory called python3.11 says nothing of the program. */
bool maps_python(pid_t pid)
{
    cleanup(buffer_deinit) struct buffer maps = {0};
    procfs_read(live_thread(pid), "maps", &maps);
    for (char *rest = (char *)buffer_str(&maps).data, *line;
         maps.size && (line = strsep(&rest, "\n"));) {
        const char *name = strrchr(line, '/');
        if (name && (starts_with(name, "/python") || starts_with(name, "/libpython")))
            return true;
    }
    return false;
}

static bool is_due(uint64_t age)
{
    return age % LONGEST_PATIENCE == 0 || (age & (age - 1)) == 0;
}

/* The back end follows the children of what it records, and pyweft's helpers are no target. */
static bool needs_taking(const struct discovery *discovery, pid_t pid)
{
    struct process_status status;
    if (!procfs_status(pid, &status) || !status.has_memory ||
        registry_process(discovery->registry, status.parent))
        return false;
    for (pid_t above = pid; above; above = procfs_status(above, &status) ? status.parent : 0) {
        if (above == getpid())
            return false;
    }
    return true;
}

static uint64_t meet(struct discovery *discovery, pid_t pid)
{
    uint64_t age = map_get(&discovery->ages, (uint64_t)pid);
    if (age == TAKEN || registry_process(discovery->registry, pid))
        return TAKEN;
    if (!is_due(++age) || (!discovery->directory && !maps_python(pid)) ||
        !needs_taking(discovery, pid))
        return age;
    discovery->take(discovery->context, pid);
    return TAKEN;
}

/* Listing /proc is most of the cost of a look, and finds nothing new unless an id was given out. */
static void list_host(struct discovery *discovery, pid_list *pids)
{
    long before = discovery->last_pid;
    discovery->last_pid = procfs_setting("kernel/ns_last_pid", 0);
    if (!before || before != discovery->last_pid) {
        procfs_processes(pids);
        return;
    }
    map_for_each(entry, &discovery->ages)
        vector_push(pids, (pid_t)entry->key);
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct discovery *discovery = (struct discovery *)source;
    if (now_ns < discovery->next_look_ns)
        return discovery->next_look_ns;
    cleanup(pid_list_deinit) pid_list pids = {0};
    if (discovery->directory)
        list_cgroup(discovery->directory, &pids);
    else
        list_host(discovery, &pids);
    struct map ages = {0};
    vector_for_each(pid, &pids)
        map_put(&ages, (uint64_t)*pid, meet(discovery, *pid));
    map_deinit(&discovery->ages);
    discovery->ages = ages;
    uint64_t interval_ns = MIN(pids.size * INTERVAL_PER_PROCESS_NS, LONGEST_INTERVAL_NS);
    return discovery->next_look_ns = clock_now() + MAX(interval_ns, LOOK_INTERVAL_NS);
}

static void destroy(struct source *source)
{
    struct discovery *discovery = (struct discovery *)source;
    map_deinit(&discovery->ages);
    free(discovery->directory);
    free(discovery);
}

/* NULL if there is no such group. The last two are where systemd has its own under version 1. */
static char *find_cgroup(const char *name)
{
    static const char *const mounts[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                         "/sys/fs/cgroup/systemd/"};
    for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
        auto_free char *path = xasprintf("%s%s/cgroup.procs", mounts[i], name);
        if (access(path, R_OK) == 0)
            return xasprintf("%s%s", mounts[i], name);
    }
    return NULL;
}

struct error *discovery_create(struct registry *registry, const char *cgroup, discovery_taker *take,
                               void *context, struct source **source)
{
    static const struct source_methods methods = {advance, .destroy = destroy};
    char *directory = cgroup ? find_cgroup(cgroup) : NULL;
    if (cgroup && !directory) {
        return error_cure(error_new("there is no cgroup %s that may be read", cgroup),
                          "give its directory, or the path that /proc/PID/cgroup shows");
    }
    struct discovery *discovery = xmalloc(sizeof *discovery);
    *discovery = (struct discovery){{&methods, -1}, registry, directory, take, .context = context};
    *source = &discovery->source;
    return NULL;
}

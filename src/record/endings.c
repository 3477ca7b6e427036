#include "record/endings.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "process/ending.h"

/* struct pidfd_info of Linux 6.15, which the headers of a build may not have. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};

#define PIDFD_GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)

/* A large process takes seconds to give its memory back. */
#define LONGEST_DEATH_NS (5 * NS_PER_S)

enum {
    PIDFD_HAS_STATUS = 1 << 3,
    /* Fields of /proc/PID/stat, counting from 1. */
    STAT_STATE = 3,
    STAT_WAIT_CHANNEL = 35,
    STAT_EXIT_CODE = 52,
    VMSTAT_SIZE_LIMIT = 1 << 20,
    UNKNOWN = -1,
};

struct followed {
    int fd; /* a pidfd; or -1, once the end has been seen or if the kernel has none */
    bool is_written;
    uint64_t alive_ns;
};

struct endings {
    struct source source; /* its descriptor polls the pidfds */
    struct registry *registry;
    const struct launch *launch;
    struct map followed; /* pid -> struct followed */
    size_t known_count;  /* of the registry's processes, at the last look */

    uint64_t oom_kills; /* on the whole host, at the last look */
    uint64_t unclaimed_kills, last_kill_ns, next_count_ns;
};

static uint64_t count_oom_kills(void)
{
    static const char key[] = "\noom_kill ";
    cleanup(buffer_deinit) struct buffer text = {0};
    auto_close int fd = open("/proc/vmstat", O_RDONLY | O_CLOEXEC);
    file_read_all(fd, VMSTAT_SIZE_LIMIT, &text);
    const char *line = strstr(buffer_str(&text).data, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static void update_oom_kills(struct endings *endings, uint64_t now_ns)
{
    uint64_t kills = count_oom_kills();
    endings->next_count_ns = now_ns + NS_PER_S;
    if (now_ns > endings->last_kill_ns + LONGEST_DEATH_NS)
        endings->unclaimed_kills = 0;
    if (kills > endings->oom_kills) {
        endings->unclaimed_kills += kills - endings->oom_kills;
        endings->oom_kills = kills;
        endings->last_kill_ns = now_ns;
    }
}

static void write_ending(struct endings *endings, pid_t pid, struct followed *followed, int status)
{
    struct sighting sighting = {.kind = SIGHTING_ONGOING, .alive_ns = followed->alive_ns};
    struct process *process = process_find(endings->registry, pid, sighting);
    cleanup_close(&followed->fd);
    followed->fd = -1;
    if (!process || followed->is_written || status == UNKNOWN)
        return;
    followed->is_written = true;
    struct ending ending = {clock_now(), status, OOM_NO};
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        update_oom_kills(endings, ending.time_ns);
        ending.out_of_memory = endings->unclaimed_kills ? OOM_LIKELY : OOM_NO;
        endings->unclaimed_kills -= endings->unclaimed_kills > 0;
    }
    process_write_ending(process, ending);
}

static int status_of_zombie(pid_t pid)
{
    cleanup(buffer_deinit) struct buffer text = {0};
    procfs_read(pid, "stat", &text);
    const char *space = strrchr(buffer_str(&text).data, ')');
    bool may_read = false; /* without the right to, both numbers are 0 */
    for (int field = STAT_STATE; space && (space = strchr(space + 1, ' ')); field++) {
        int value = (int)strtol(space, NULL, 10);
        if (field == STAT_STATE && space[1] != 'Z')
            break;
        may_read |= field == STAT_WAIT_CHANNEL && value;
        if (field == STAT_EXIT_CODE)
            return value || may_read ? value : UNKNOWN;
    }
    return UNKNOWN;
}

static int status_of(pid_t pid, int fd)
{
    int status = status_of_zombie(pid);
    struct pidfd_facts facts = {.mask = PIDFD_HAS_STATUS};
    return ioctl(fd, PIDFD_GET_FACTS, &facts) == 0 && (facts.mask & PIDFD_HAS_STATUS) ? facts.status
                                                                                      : status;
}

static void follow_new_processes(struct endings *endings)
{
    endings->known_count = endings->registry->all_processes.size;
    map_for_each(entry, &endings->registry->processes) {
        if (map_get_pointer(&endings->followed, entry->key))
            continue;
        struct followed *followed = xmalloc(sizeof *followed);
        *followed = (struct followed){(int)syscall(SYS_pidfd_open, (pid_t)entry->key, 0),
                                      .alive_ns = clock_now()};
        map_put_pointer(&endings->followed, entry->key, followed);
        epoll_ctl(endings->source.fd, EPOLL_CTL_ADD, followed->fd,
                  &(struct epoll_event){EPOLLIN | EPOLLONESHOT, {.u64 = entry->key}});
    }
}

static uint64_t advance(struct source *source, uint64_t now_ns, bool got_sigchld)
{
    (void)got_sigchld;
    struct endings *endings = (struct endings *)source;
    if (now_ns >= endings->next_count_ns)
        update_oom_kills(endings, now_ns);
    if (endings->known_count != endings->registry->all_processes.size)
        follow_new_processes(endings);
    for (struct epoll_event event; epoll_wait(source->fd, &event, 1, 0) > 0;) {
        pid_t pid = (pid_t)event.data.u64;
        struct followed *followed = map_get_pointer(&endings->followed, (uint64_t)pid);
        if (followed)
            write_ending(endings, pid, followed, status_of(pid, followed->fd));
    }
    return UINT64_MAX;
}

void endings_take_status(struct source *source, pid_t pid, int status)
{
    struct endings *endings = (struct endings *)source;
    struct followed *followed = map_get_pointer(&endings->followed, (uint64_t)pid);
    if (followed && (WIFEXITED(status) || WIFSIGNALED(status)))
        write_ending(endings, pid, followed, status);
}

static void catch_up(struct endings *endings)
{
    advance(&endings->source, 0, false);
    if (endings->launch && endings->launch->has_ended)
        endings_take_status(&endings->source, endings->launch->pid, endings->launch->status);
}

static void flush(struct source *source, uint64_t now_ns)
{
    (void)now_ns;
    struct endings *endings = (struct endings *)source;
    catch_up(endings);
    cleanup(pid_list_deinit) pid_list gone = {0};
    map_for_each(entry, &endings->followed) {
        const struct followed *followed = entry->pointer;
        if (followed->fd < 0 && !registry_process(endings->registry, (pid_t)entry->key))
            vector_push(&gone, (pid_t)entry->key);
    }
    vector_for_each(pid, &gone) {
        free(map_get_pointer(&endings->followed, (uint64_t)*pid));
        map_remove(&endings->followed, (uint64_t)*pid);
    }
    endings->known_count = 0; /* the registry is about to forget some */
}

static void finish(struct source *source, bool has_run)
{
    if (has_run)
        catch_up((struct endings *)source);
}

static void destroy(struct source *source)
{
    struct endings *endings = (struct endings *)source;
    map_for_each(entry, &endings->followed) {
        cleanup_close(&((struct followed *)entry->pointer)->fd);
        free(entry->pointer);
    }
    map_deinit(&endings->followed);
    cleanup_close(&source->fd);
    free(endings);
}

struct source *endings_create(struct registry *registry, const struct launch *launch)
{
    static const struct source_methods methods = {advance, flush, NULL, finish, destroy};
    struct endings *endings = xmalloc(sizeof *endings);
    *endings = (struct endings){
        {&methods, epoll_create1(EPOLL_CLOEXEC)}, registry, launch, .oom_kills = count_oom_kills()};
    return &endings->source;
}

#include "target/proc/descriptors.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/str.h"
#include "base/util.h"
#include "target/memory.h"
#include "target/system_call.h"

struct fd_list {
    size_t count; /* may be above the limit */
    int fds[DESCRIPTOR_LIMIT];
};

static uint64_t argument(const struct blocked_call *call, int index)
{
    return call->registers.value[arch_syscall_arguments[index]];
}

enum descriptor_use blocked_call_use(const struct blocked_call *call)
{
    return descriptor_use_of(call->number, argument(call, 1));
}

static void add_fd(struct fd_list *list, int fd)
{
    list->fds[list->count++ % DESCRIPTOR_LIMIT] = fd;
}

static void list_polled(pid_t tid, const struct blocked_call *call, struct fd_list *list)
{
    struct pollfd polled[DESCRIPTOR_LIMIT];
    size_t count = (uint32_t)argument(call, 1);
    if (count > DESCRIPTOR_LIMIT ||
        !memory_read(memory_of(tid), argument(call, 0), polled, count * sizeof *polled))
        return;
    for (size_t i = 0; i < count; i++) {
        if (polled[i].fd >= 0)
            add_fd(list, polled[i].fd);
    }
}

static void list_selected(pid_t tid, const struct blocked_call *call, struct fd_list *list)
{
    uint64_t sets[3][SELECT_LIMIT / 64] = {0};
    size_t end = (uint32_t)argument(call, 0);
    if (!end || end > SELECT_LIMIT)
        return;
    for (int i = 0; i < 3; i++) {
        if (argument(call, 1 + i) &&
            !memory_read(memory_of(tid), argument(call, 1 + i), sets[i], (end + 63) / 64 * 8))
            return;
    }
    for (size_t fd = 0; fd < end; fd++) {
        if ((sets[0][fd / 64] | sets[1][fd / 64] | sets[2][fd / 64]) >> fd % 64 & 1)
            add_fd(list, (int)fd);
    }
}

static struct fd_list list_awaited(pid_t tid, const struct blocked_call *call)
{
    struct fd_list list = {0};
    enum descriptor_use use = blocked_call_use(call);
    if (use == USES_POLL)
        list_polled(tid, call, &list);
    else if (use == USES_SELECT)
        list_selected(tid, call, &list);
    else if (use != USES_NONE)
        add_fd(&list, (int)call->first_argument);
    return list;
}

int blocked_call_first_fd(pid_t tid, const struct blocked_call *call)
{
    struct fd_list list = list_awaited(tid, call);
    return list.count ? list.fds[0] : -1;
}

/* As the BPF program has it: whole names from its end, and without the kernel's remark. */
static bool read_path(const char *link, struct descriptor *descriptor)
{
    static const char remark[] = " (deleted)";
    const size_t room = DESCRIPTOR_PATH_SIZE - 1 - sizeof "...";
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof path - 1) <= 0)
        return false;
    if (ends_with(path, remark))
        path[strlen(path) - strlen(remark)] = '\0';
    size_t size = strlen(path);
    const char *start = size > room ? strchr(path + size - room, '/') : path;
    if (path[0] == '/')
        descriptor->path_size =
            (uint32_t)snprintf(descriptor->path, sizeof descriptor->path, "%s%.*s",
                               start == path ? "" : "...", (int)room, start ? start : "");
    return true;
}

/* A stat could wait for the very server that the thread waits for, so it asks only for what the
 * kernel has at hand. */
bool descriptor_read(struct socket_reader *sockets, pid_t tid, int fd,
                     struct descriptor *descriptor)
{
    auto_free char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    struct statx status;
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) < 0)
        return false;
    *descriptor = (struct descriptor){status.stx_ino, status.stx_mode, .path_size = 0};
    if (!S_ISSOCK(status.stx_mode))
        return read_path(link, descriptor);
    socket_describe(sockets, tid, fd, descriptor);
    return true;
}

/* If not, another thread has closed the call's descriptor, and its number has been used again. */
static bool can_be_awaited(const struct descriptor *descriptor, enum descriptor_use use)
{
    if (use == USES_POLL || use == USES_SELECT)
        return !S_ISREG(descriptor->mode) && !S_ISDIR(descriptor->mode);
    return use != USES_SOCKET || S_ISSOCK(descriptor->mode);
}

/* Reading a pipe renews one of its times, and on some kernels writing renews the other. */
static uint64_t pipe_known_since_ns(pid_t tid, int fd)
{
    auto_free char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    struct stat status;
    if (stat(link, &status) < 0)
        return 0;
    uint64_t made_ns =
        MIN(clock_from_timespec(status.st_atim), clock_from_timespec(status.st_ctim));
    uint64_t now_ns = clock_now(), age_ns = clock_read(CLOCK_REALTIME) - made_ns;
    return now_ns - MIN(now_ns, age_ns);
}

uint64_t descriptors_known_since_ns(const struct socket_reader *sockets, pid_t tid,
                                    const struct blocked_call *call,
                                    const struct descriptors *descriptors)
{
    struct fd_list list = list_awaited(tid, call);
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < MIN(list.count, descriptors->count); i++) {
        const struct descriptor *each = &descriptors->list[i];
        uint64_t since_ns = S_ISFIFO(each->mode) && !each->path_size
                                ? pipe_known_since_ns(tid, list.fds[i])
                                : connection_known_since_ns(sockets, list.fds[i], each);
        latest_ns = MAX(latest_ns, since_ns);
    }
    return latest_ns;
}

bool descriptors_read(struct socket_reader *sockets, pid_t tid, const struct blocked_call *call,
                      struct descriptors *descriptors)
{
    struct fd_list list = list_awaited(tid, call);
    descriptors->use = blocked_call_use(call);
    if (!list.count || list.count > DESCRIPTOR_LIMIT)
        return false;
    descriptors->count = (uint32_t)list.count;
    for (size_t i = 0; i < list.count; i++) {
        if (!descriptor_read(sockets, tid, list.fds[i], &descriptors->list[i]) ||
            !can_be_awaited(&descriptors->list[i], descriptors->use))
            return false;
    }
    return true;
}

#include "target/proc/file_locks.h"

#include <dirent.h>
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/files/file.h"
#include "target/proc/procfs.h"

enum {
    LIST_LIMIT = 16 << 20,
    DESCRIPTOR_SEARCH_LIMIT = 4096,
};

/* "2: FLOCK  ADVISORY  WRITE 811 fe:01:5231 0 EOF". Its waiters follow it, with "->" after "2:". */
static bool parse_lock(struct str line, struct file_lock *lock, bool *is_waiter)
{
    char text[256] = "";
    memcpy(text, line.data, MIN(line.size, sizeof text - 1));
    const char *arrow = strstr(text, "->"), *start = arrow ? arrow + 2 : strchr(text, ' ');
    *is_waiter = arrow;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers */
    return start && sscanf(start, "%*s %*s %*s %d %*x:%*x:%" SCNu64, &lock->pid, &lock->inode) == 2;
}

bool file_lock_is_held(const struct file_lock *lock)
{
    cleanup(buffer_deinit) struct buffer info = {0};
    auto_free char *name = xasprintf("fdinfo/%d", lock->fd);
    procfs_read(lock->pid, name, &info);
    for (struct str rest = buffer_str(&info); rest.size;) {
        struct str line = str_next_piece(&rest, '\n');
        struct file_lock held;
        if (starts_with(line.data, "lock:") && parse_lock(line, &held, &(bool){0}) &&
            held.inode == lock->inode)
            return true;
    }
    return false;
}

/* The list names the process that took a lock, which may have left it to a child since. */
static bool find_descriptor(struct file_lock *lock)
{
    auto_free char *path = xasprintf("/proc/%d/fd", lock->pid);
    DIR *directory = opendir(path);
    lock->fd = -1;
    if (!directory)
        return errno == EACCES;
    bool is_held = false;
    struct dirent *entry;
    for (int i = 0; !is_held && i < DESCRIPTOR_SEARCH_LIMIT && (entry = readdir(directory)); i++) {
        lock->fd = (int)strtol(entry->d_name, NULL, 10);
        is_held = entry->d_name[0] != '.' && file_lock_is_held(lock);
    }
    closedir(directory);
    return is_held;
}

bool file_lock_in_the_way(pid_t waiter, uint64_t inode, struct file_lock *lock)
{
    cleanup(buffer_deinit) struct buffer list = {0};
    file_read_path("/proc/locks", LIST_LIMIT, &list);
    struct file_lock held = {0}, each;
    *lock = held;
    for (struct str rest = buffer_str(&list); rest.size;) {
        bool is_waiter;
        if (!parse_lock(str_next_piece(&rest, '\n'), &each, &is_waiter)) {
            held.pid = 0;
        } else if (!is_waiter) {
            held = each;
        } else if (each.pid == waiter && each.inode == inode) {
            if (held.pid <= 0 || (lock->pid && lock->pid != held.pid))
                return false;
            *lock = held;
        }
    }
    return lock->pid && find_descriptor(lock);
}

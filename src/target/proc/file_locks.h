/* Who holds a lock of flock or fcntl. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct file_lock {
    pid_t pid;
    int fd; /* through which it holds the lock; -1 if its descriptors may not be read */
    uint64_t inode;
};

/*
 * The lock that `waiter` is queued behind on that file. False if none or several are, or the kernel
 * does not know whose it is. This reads /proc/locks, which may take some milliseconds.
 */
bool file_lock_in_the_way(pid_t waiter, uint64_t inode, struct file_lock *lock);

/* Whether it is still held through that descriptor. */
bool file_lock_is_held(const struct file_lock *lock);

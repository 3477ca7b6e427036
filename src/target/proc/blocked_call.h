/* What /proc says of a thread that is not running. None of it wakes the thread. */
#pragma once

#include <sys/types.h>

#include "abi/machine.h"

enum thread_activity {
    ACTIVITY_UNKNOWN, /* gone, exiting or inside exec */
    ACTIVITY_RUNNING, /* or ready to */
    ACTIVITY_BLOCKED,
};

/* Where a blocked thread stands. */
struct blocked_call {
    long number; /* -1 outside a system call */
    uint64_t first_argument;
    struct registers registers; /* SP, PC and the arguments; none if the call is hidden */
};

/*
 * Opens the thread's `syscall`. Only its owner may, or CAP_DAC_READ_SEARCH, so CAP_SYS_PTRACE alone
 * gets `stat` instead. That tells whether the thread is blocked, but leaves its call hidden.
 */
int blocked_call_open(pid_t pid, pid_t tid);

/* `fd` is from blocked_call_open. `call` is set if the thread is blocked. */
enum thread_activity blocked_call_read(int fd, struct blocked_call *call);

/* What the scheduler has done with a thread. It stays the same while the thread does not run. */
struct schedule {
    uint64_t run_ns, ready_ns, switches;
};

/* `fd` is its `schedstat`. False, with zeros, where the kernel keeps no such counts. */
bool schedule_read(int fd, struct schedule *schedule);

/* Returned by value, like a struct quantity. */
struct system_call_name {
    char text[32];
};

/* Such as "read", or "syscall_N" for one that hardly ever blocks. */
struct system_call_name system_call_name(long number);

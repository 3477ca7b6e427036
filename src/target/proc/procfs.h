/* What /proc says of a process. Ids are those of pyweft's own PID namespace. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(pid_t) pid_list;

void pid_list_deinit(pid_list *list);
bool pid_list_has(const pid_list *list, pid_t pid);

struct process_status {
    pid_t pid; /* of the process, also when a thread was asked for */
    pid_t parent;
    pid_t tracer;   /* or 0 */
    pid_t inner_id; /* the id that it has in its own PID namespace */
    uid_t uid;
    gid_t gid;
    uint64_t ignored_signals, caught_signals; /* bit 0 is signal 1 */
    char state;                               /* R, S, Z, ... */
    bool has_memory;                          /* false once it is exiting */
};

/* These return false with errno set if the process is gone or may not be looked at. */
bool procfs_status(pid_t id, struct process_status *status);

/* How many times the thread has blocked, or 0 if it is gone. */
uint64_t procfs_count_sleeps(pid_t tid);

/* In bytes. The peak is the highest sum of the others since the last exec or fork. */
struct resident_size {
    uint64_t anonymous, file, shared, peak;
};

/* Also false once the process is exiting. */
bool procfs_resident_size(pid_t id, struct resident_size *size);

/* The number that follows `key` in a file of /proc or /sys, or `fallback`. */
uint64_t procfs_number(const char *directory, const char *name, const char *key, uint64_t fallback);

/* Appends /proc/PID/NAME to `contents`. */
bool procfs_read(pid_t pid, const char *name, struct buffer *contents);

/* These append to the list. */
void procfs_processes(pid_list *pids);
bool procfs_threads(pid_t pid, pid_list *threads);
void procfs_children(pid_t pid, pid_list *children);

/* Opens /proc/PID/task/TID/NAME, or returns -1. */
int procfs_open_thread_file(pid_t pid, pid_t tid, const char *name);

/* Where the stack pointer was when the program started; 0 if it is in an exec, or gone. */
uint64_t procfs_main_stack_top(pid_t id);

enum {
    THREAD_NAME_SIZE = 16
};
bool procfs_thread_name(pid_t pid, pid_t tid, char name[THREAD_NAME_SIZE]);

/* Fails, with the cure, unless /proc lists the processes of pyweft's own PID namespace. */
struct error *procfs_check(void) must_check;

/* Fails, with the cure, unless `id` is a live process or thread whose memory may be read. */
struct error *procfs_check_target(pid_t id, struct process_status *status) must_check;

/* Fails, with the cure, if the process has exited or is exiting, or is a thread of the kernel. */
struct error *procfs_check_running(pid_t pid) must_check;

/* The error for a refusal to read or trace `pid`, with the likeliest cause and its cure. */
struct error *procfs_permission_error(pid_t pid) must_check;

/* The integer in a file under /proc/sys, or `fallback`. */
long procfs_setting(const char *name, long fallback);

/* Whether a time namespace moves pyweft's clock away from that of perf events and BPF. */
bool procfs_is_clock_shifted(void);

/* In seconds since 1970. It is rounded down, by up to two. */
time_t procfs_start_time(pid_t pid);

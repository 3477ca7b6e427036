#include "target/proc/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/live_thread.h"
#include "target/proc/stat.h"

#define SECURITY_CURE                                                                              \
    "a seccomp filter, AppArmor or SELinux forbids it, or it is outside pyweft's user namespace: " \
    "run pyweft with sudo on the host"

enum {
    PROC_FILE_LIMIT = 256 << 20
};

void pid_list_deinit(pid_list *list)
{
    vector_deinit(list);
}

bool procfs_read(pid_t pid, const char *name, struct buffer *contents)
{
    auto_free char *path = xasprintf("/proc/%d/%s", pid, name);
    return file_read_path(path, PROC_FILE_LIMIT, contents);
}

/* What follows `label`, which starts with a newline: the process's name cannot hold one. */
static const char *field(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? found + strlen(label) : "0";
}

bool procfs_status(pid_t id, struct process_status *status)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    if (!procfs_read(id, "status", &contents))
        return false;
    const char *text = buffer_str(&contents).data;
    *status = (struct process_status){
        .pid = (pid_t)strtol(field(text, "\nTgid:"), NULL, 10),
        .parent = (pid_t)strtol(field(text, "\nPPid:"), NULL, 10),
        .tracer = (pid_t)strtol(field(text, "\nTracerPid:"), NULL, 10),
        .uid = (uid_t)strtoul(field(text, "\nUid:"), NULL, 10),
        .gid = (gid_t)strtoul(field(text, "\nGid:"), NULL, 10),
        .ignored_signals = strtoull(field(text, "\nSigIgn:"), NULL, 16),
        .caught_signals = strtoull(field(text, "\nSigCgt:"), NULL, 16),
        .state = *field(text, "\nState:\t"),
        .has_memory = strstr(text, "\nVmSize:"),
        .inner_id = id,
    };
    for (char *next = (char *)field(text, "\nNSpid:"); *next == '\t';)
        status->inner_id = (pid_t)strtol(next + 1, &next, 10);
    return true;
}

uint64_t procfs_count_sleeps(pid_t tid)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    if (!procfs_read(tid, "status", &contents))
        return 0;
    return strtoull(field(buffer_str(&contents).data, "\nvoluntary_ctxt_switches:"), NULL, 10);
}

bool procfs_resident_size(pid_t id, struct resident_size *size)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    if (!procfs_read(id, "status", &contents))
        return false;
    const char *text = buffer_str(&contents).data;
    *size = (struct resident_size){
        1024 * strtoull(field(text, "\nRssAnon:"), NULL, 10),
        1024 * strtoull(field(text, "\nRssFile:"), NULL, 10),
        1024 * strtoull(field(text, "\nRssShmem:"), NULL, 10),
        1024 * strtoull(field(text, "\nVmHWM:"), NULL, 10),
    };
    return size->peak;
}

uint64_t procfs_number(const char *directory, const char *name, const char *key, uint64_t fallback)
{
    auto_free char *path = xasprintf("%s/%s", directory, name);
    cleanup(buffer_deinit) struct buffer text = {0};
    const char *found =
        file_read_path(path, PROC_FILE_LIMIT, &text) ? strstr(buffer_str(&text).data, key) : NULL;
    if (!found)
        return fallback;
    char *end;
    uint64_t number = strtoull(found + strlen(key), &end, 10);
    return end > found + strlen(key) ? number : fallback;
}

bool pid_list_has(const pid_list *list, pid_t pid)
{
    vector_for_each(each, list) {
        if (*each == pid)
            return true;
    }
    return false;
}

static bool list_ids(const char *path, pid_list *ids)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (struct dirent *entry; (entry = readdir(directory));) {
        long id = strtol(entry->d_name, NULL, 10);
        if (id > 0)
            vector_push(ids, (pid_t)id);
    }
    closedir(directory);
    return true;
}

void procfs_processes(pid_list *pids)
{
    list_ids("/proc", pids);
}

bool procfs_threads(pid_t pid, pid_list *threads)
{
    auto_free char *path = xasprintf("/proc/%d/task", pid);
    return list_ids(path, threads);
}

static void search_children(pid_t pid, pid_list *children)
{
    cleanup(pid_list_deinit) pid_list all = {0};
    procfs_processes(&all);
    vector_for_each(id, &all) {
        struct process_status status;
        if (procfs_status(*id, &status) && status.parent == pid)
            vector_push(children, *id);
    }
}

void procfs_children(pid_t pid, pid_list *children)
{
    if (access("/proc/thread-self/children", F_OK) < 0) { /* needs CONFIG_PROC_CHILDREN */
        search_children(pid, children);
        return;
    }
    cleanup(pid_list_deinit) pid_list threads = {0};
    cleanup(buffer_deinit) struct buffer list = {0};
    procfs_threads(pid, &threads);
    vector_for_each(tid, &threads) {
        auto_free char *name = xasprintf("task/%d/children", *tid);
        procfs_read(pid, name, &list);
    }
    char *next = (char *)buffer_str(&list).data;
    for (long child; (child = strtol(next, &next, 10)) > 0;)
        vector_push(children, (pid_t)child);
}

int procfs_open_thread_file(pid_t pid, pid_t tid, const char *name)
{
    auto_free char *path = xasprintf("/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool procfs_thread_name(pid_t pid, pid_t tid, char name[THREAD_NAME_SIZE])
{
    auto_close int fd = procfs_open_thread_file(pid, tid, "comm");
    ssize_t size = fd < 0 ? -1 : read(fd, name, THREAD_NAME_SIZE);
    name[size > 0 ? size - 1 : 0] = '\0'; /* over the newline */
    return size > 0;
}

uint64_t procfs_main_stack_top(pid_t id)
{
    return proc_stat_read(id, 0).stack_start;
}

struct error *procfs_check(void)
{
    char self[32] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return error_cure(error_new("/proc does not list the processes of this PID namespace"),
                      "mount one that does, as 'unshare --mount-proc' would");
}

bool procfs_is_clock_shifted(void)
{
    cleanup(buffer_deinit) struct buffer offsets = {0};
    file_read_path("/proc/self/timens_offsets", PROC_FILE_LIMIT, &offsets);
    char *rest;
    long seconds = strtol(field(buffer_str(&offsets).data, "monotonic"), &rest, 10);
    return seconds || strtol(rest, NULL, 10);
}

long procfs_setting(const char *name, long fallback)
{
    cleanup(buffer_deinit) struct buffer contents = {0};
    auto_free char *path = xasprintf("/proc/sys/%s", name);
    if (!file_read_path(path, PROC_FILE_LIMIT, &contents))
        return fallback;
    return strtol(buffer_str(&contents).data, NULL, 10);
}

struct error *procfs_check_running(pid_t pid)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    struct process_status status = {.state = 'X'};
    if (!procfs_threads(pid, &threads) && errno != ENOENT && errno != ESRCH)
        return NULL;
    /* An exiting thread gives up its memory first. The first one may exit long before the rest. */
    for (size_t i = threads.size; i-- > 0;) {
        if (procfs_status(threads.data[i], &status) && status.has_memory)
            return NULL;
    }
    bool has_exited = status.state == 'Z' || status.state == 'X';
    return error_cure(
        error_new("process %d %s", pid,
                  has_exited ? "has already exited" : "is exiting, or is a thread of the kernel"),
        "find a running one with 'pgrep -a python'");
}

static bool has_ptrace_capability(void)
{
    cleanup(buffer_deinit) struct buffer own = {0};
    procfs_read(getpid(), "status", &own);
    return strtoull(field(buffer_str(&own).data, "\nCapEff:"), NULL, 16) >> CAP_SYS_PTRACE & 1;
}

/* /proc/PID belongs to root once a process is not dumpable. */
static bool is_dumpable(pid_t pid)
{
    auto_free char *path = xasprintf("/proc/%d/status", pid);
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

struct error *procfs_permission_error(pid_t pid)
{
    TRY(procfs_check_running(pid));
    struct process_status status = {0};
    bool known = procfs_status(pid, &status);
    long scope = procfs_setting("kernel/yama/ptrace_scope", 0);
    struct error *error = error_new("no permission to profile process %d", pid);
    error->errnum = EPERM;
    if (scope >= 3)
        return error_cure(error, "kernel.yama.ptrace_scope is 3, which forbids ptrace to everyone "
                                 "until the next boot");
    if (has_ptrace_capability())
        return error_cure(error, SECURITY_CURE);
    if (geteuid() == 0)
        return error_cure(error, "pyweft needs CAP_SYS_PTRACE: in Docker, --cap-add SYS_PTRACE");
    if (known && status.uid != geteuid()) {
        return error_cure(error, "it belongs to user %u: run pyweft as that user, or with sudo",
                          status.uid);
    }
    if (!is_dumpable(pid))
        return error_cure(error, "it is privileged or not dumpable: run pyweft with sudo");
    if (scope > 0) {
        return error_cure(error,
                          "kernel.yama.ptrace_scope is %ld: use sudo, or start the program with "
                          "'pyweft record -- COMMAND'",
                          scope);
    }
    return error_cure(error, "it has capabilities that pyweft lacks, or " SECURITY_CURE);
}

struct error *procfs_check_target(pid_t id, struct process_status *status)
{
    cleanup(pid_list_deinit) pid_list threads = {0};
    if (!procfs_status(id, status) || !procfs_threads(id, &threads)) {
        if (errno != ENOENT && errno != ESRCH)
            return procfs_permission_error(id);
        return error_cure(error_new("no such process: %d", id),
                          "find the id with 'pgrep -a python'");
    }
    TRY(procfs_check_running(id));
    pid_t reader = live_thread(id);
    /* Opening this takes the same rights as ptrace, but also those of the file's owner. */
    auto_close int memory = procfs_open_thread_file(status->pid, reader, "mem");
    if (memory >= 0 || (errno != EACCES && errno != EPERM))
        return NULL;
    /* This needs only the former, which are checked before the address. */
    ssize_t size =
        process_vm_readv(reader, &(struct iovec){&(char){0}, 1}, 1, &(struct iovec){NULL, 1}, 1, 0);
    return size < 0 && errno == EPERM ? procfs_permission_error(id) : NULL;
}

time_t procfs_start_time(pid_t pid)
{
    uint64_t ticks = proc_stat_read(pid, 0).start_ticks;
    uint64_t boot_ns = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return (time_t)(boot_ns / NS_PER_S + ticks / (uint64_t)sysconf(_SC_CLK_TCK));
}

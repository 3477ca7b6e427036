#include "ptrace/refusal.h"

#include "target/proc/procfs.h"

struct error *refusal_error(pid_t pid, pid_t tid)
{
    struct process_status status, tracer;
    char name[THREAD_NAME_SIZE];
    if (!procfs_status(tid, &status) || !status.tracer || !procfs_status(status.tracer, &tracer) ||
        !procfs_thread_name(tracer.pid, tracer.pid, name))
        return procfs_permission_error(pid);
    return error_cure(
        error_new("process %d is already traced by process %d (%s)", pid, tracer.pid, name),
        "detach that tracer, or use 'pyweft record --nonblocking', or BPF as root");
}

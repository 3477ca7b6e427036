#include "record/backend.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "abi/trace/trace_calls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "inject/seccomp.h"
#include "sample/bpf/cpu_clocks.h"
#include "sample/bpf/object.h"
#include "sample/bpf/sampler.h"
#include "sample/in_process/sampler.h"
#include "sample/poll/nonblocking_sampler.h"
#include "sample/poll/ptrace_sampler.h"

/* Every back end reads a waiting thread through this file. */
static struct error *check_kernel(void)
{
    auto_close int fd = procfs_open_thread_file(getpid(), gettid(), "syscall");
    if (fd >= 0 || errno != ENOENT)
        return NULL;
    return error_cure(
        error_new("cannot sample under gVisor, or any kernel whose /proc does not say "
                  "what a thread is doing"),
        "run the program on Linux itself, as with Docker's --runtime runc");
}

static struct sampler *create_ptrace_sampler(bool nonblocking, struct tracker *tracker,
                                             const struct sampler_options *options)
{
    if (nonblocking) {
        tracker_remark(tracker,
                       "--nonblocking gives up the native frames of running threads, and may miss "
                       "brief threads and children, or catch a Python stack as it changes");
        return nonblocking_sampler_create(tracker, options);
    }
    struct sampler *sampler = ptrace_sampler_create(tracker, options);
    snprintf(sampler->caution, sizeof sampler->caution,
             "a ptrace stop can make a read or write return a short count, or a timeout fire late");
    return sampler;
}

struct error *backend_check_reads(void)
{
    struct error *fatal = seccomp_check_own(VM_READ_CALLS);
    char byte = 0;
    bool works = !fatal && memory_read(memory_of(getpid()), (uintptr_t)&byte, &byte, 1);
    int errnum = fatal ? EPERM : errno;
    error_destroy(fatal);
    return works ? NULL
                 : error_cure(error_errno(errnum, "cannot read any process's memory, as a seccomp "
                                                  "filter or the kernel refuses process_vm_readv"),
                              "allow that call: in Docker, --cap-add SYS_PTRACE; or use 'pyweft "
                              "trace', which needs none");
}

struct error *backend_create(enum backend_choice choice, bool nonblocking, struct tracker *tracker,
                             const struct sampler_options *options, struct sampler **sampler)
{
    TRY(check_kernel());
    TRY(backend_check_reads());
    if (choice == BACKEND_PTRACE) {
        *sampler = create_ptrace_sampler(nonblocking, tracker, options);
        return NULL;
    }
    auto_free char *without_bpf = NULL;
    if (choice != BACKEND_IN_PROCESS) {
        struct error *error = bpf_sampler_create(tracker, options, sampler);
        if (!error && nonblocking)
            log_info("--nonblocking gives up nothing under BPF, which never stops the target");
        if (!error)
            return NULL;
        if (choice == BACKEND_BPF) {
            return error->cure ? error_cure(error, "%s, or use --backend in-process", error->cure)
                               : error_cure(error, "use --backend in-process");
        }
        if (options->stays_outside) {
            tracker_remark(tracker,
                           "--memory=resident loads nothing, so a running thread has only its "
                           "Python frames (%s); --backend in-process adds the native ones",
                           error->message);
            error_destroy(error);
            *sampler = nonblocking_sampler_create(tracker, options);
            return NULL;
        }
        without_bpf = xstrdup(error->message);
        error_destroy(error);
    }
    TRY(in_process_sampler_create(tracker, options, !nonblocking, sampler));
    if (without_bpf)
        snprintf((*sampler)->caution, sizeof(*sampler)->caution,
                 "sampling in-process, with no kernel frames: %s", without_bpf);
    return NULL;
}

static void attach_child(struct sampler *sampler, pid_t pid, pid_t parent_pid)
{
    struct process_status status;
    struct error *error = procfs_check_target(pid, &status);
    if (!error)
        error = sampler->methods->attach(sampler, pid, parent_pid, false);
    /* One that has just ended is no loss. */
    if (error && procfs_status(pid, &status) && status.state != 'Z' && status.tracer != gettid()) {
        tracker_warn(sampler->tracker, "a child is left out: %s", error->message);
        capture_add_loss(sampler->tracker->writer, LOSS_PROCESS, 1);
    }
    error_destroy(error);
}

struct error *backend_attach_tree(struct sampler *sampler, pid_t pid, pid_t parent_pid)
{
    TRY(sampler->methods->attach(sampler, pid, parent_pid, false));
    cleanup(pid_list_deinit) pid_list tree = {0};
    vector_push(&tree, pid);
    for (size_t next = 0; sampler->options.follow_children && next < tree.size; next++) {
        cleanup(pid_list_deinit) pid_list children = {0};
        procfs_children(tree.data[next], &children);
        vector_for_each(child, &children) {
            if (*child == getpid() || registry_process(sampler->registry, *child))
                continue;
            attach_child(sampler, *child, tree.data[next]);
            vector_push(&tree, *child);
        }
    }
    return NULL;
}

static struct error *probe_bpf(void)
{
    cleanup(sampler_object_deinit) struct sampler_object object = {0};
    cleanup(cpu_clocks_deinit) struct cpu_clocks clocks = {0};
    TRY(sampler_object_load(&object, NS_PER_S, false, false, UNWIND_AUTO));
    return cpu_clocks_open(&clocks, object.tick_program, NS_PER_S);
}

static struct error *probe_ptrace(void)
{
    int gate[2];
    if (pipe(gate) < 0)
        return error_errno(errno, "cannot make a pipe");
    auto_close int reading = gate[0];
    auto_close int writing = gate[1];
    pid_t child = fork();
    if (child == 0) {
        close(writing);
        _exit(read(reading, &(char){0}, 1) < 0); /* waits, but not past pyweft's end */
    }
    if (child < 0)
        return error_errno(errno, "cannot fork");

    char byte;
    bool works = ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0 &&
                 memory_read(memory_of(child), (uintptr_t)&child, &byte, 1);
    int errnum = errno;
    kill(child, SIGKILL);
    waitpid(child, NULL, __WALL);
    if (works)
        return NULL;
    struct error *error = error_errno(errnum, "cannot trace even a child of pyweft");
    if (procfs_setting("kernel/yama/ptrace_scope", 0) >= 2)
        return error_cure(error, "kernel.yama.ptrace_scope forbids it: use sudo");
    return error_cure(error, "allow ptrace and process_vm_readv: in Docker, --cap-add SYS_PTRACE");
}

struct error *backend_probe(enum backend_choice choice)
{
    TRY(check_kernel());
    TRY(backend_check_reads());
    if (choice == BACKEND_IN_PROCESS)
        return in_process_sampler_probe();
    return choice == BACKEND_PTRACE ? probe_ptrace() : probe_bpf();
}

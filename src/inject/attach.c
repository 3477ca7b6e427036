#include "inject/attach.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "abi/trace/trace_attach.h"
#include "abi/trace/trace_calls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "base/files/pass_descriptor.h"
#include "base/log.h"
#include "inject/loader_error.h"
#include "inject/loading.h"
#include "inject/preload.h"
#include "inject/seccomp.h"
#include "target/proc/namespaces.h"
#include "target/proc/procfs.h"

enum {
    CONNECT_PATIENCE_S = 10,
    GIL_NOTICE_S = 3,
    LOAD_PATIENCE_NS = 500 * NS_PER_MS,
    THREAD_END_PATIENCE_NS = 1000 * NS_PER_MS,
};

static const struct module *find_library(const struct injector *injector, const char *entry)
{
    vector_for_each(mapping, &injector->space.mappings) {
        if (injector_symbol(injector, mapping->module, entry))
            return mapping->module;
    }
    return NULL;
}

static struct error *check_same_build(const struct module *agent, const char *path, pid_t pid)
{
    cleanup(elf_file_deinit) struct elf_file own = {0};
    TRY(elf_file_open(file_open_regular(path), path, &own));
    if (own.build_id && agent->file.build_id && strcmp(own.build_id, agent->file.build_id) != 0)
        return error_cure(error_new("process %d holds the agent of another build of pyweft, %s",
                                    pid, agent->path),
                          "use that pyweft, or restart the process");
    return NULL;
}

static struct error *check_seccomp(struct attachment *attachment, pid_t tid)
{
    struct error *error = seccomp_check_stopped(attachment->pid, tid, VM_READ_CALLS);
    attachment->forbids_vm_read = error != NULL;
    error_destroy(error);
    return seccomp_check_stopped(attachment->pid, tid, attachment->library->calls);
}

static struct error *load_error(struct injector *injector, const char *path, bool copies,
                                bool is_root)
{
    uint64_t function = injector_symbol(injector, NULL, "dlerror");
    auto_free char *reason =
        function && injector->has_called_dlopen ? loader_error_fetch(injector, function) : NULL;
    struct error *error =
        reason ? error_new("process %d could not load the agent: %s", injector->pid, reason)
               : error_new("process %d could not load %s", injector->pid, path);
    if (reason && strstr(reason, "GLIBC_"))
        return error_cure(error, "its glibc is older than the one that this pyweft was built for: "
                                 "use the wheel, which needs only 2.28");
    if (copies && is_root)
        return error_cure(error, "it needs /proc, which 'pyweft record -p' does not");
    return error_cure(error, "%sinstall pyweft where the process's user can read and execute it",
                      copies ? "use sudo, or " : "");
}

static struct error *start_library(struct attachment *attachment, struct injector *injector,
                                   const char *socket_name)
{
    const char *entry = attachment->library->entry;
    auto_free char *path = NULL;
    TRY(preload_find_library(attachment->library->file_name, &path));
    TRY(injector_open(injector));
    TRY(injector_stop(injector, attachment->patience_ns));
    TRY(check_seccomp(attachment, injector->tid));
    uint64_t patience_ns = MAX(attachment->patience_ns, LOAD_PATIENCE_NS);
    bool copies = attachment->library->enters_containers, is_root = geteuid() == 0;
    if (!find_library(injector, entry))
        TRY(load_by_path(injector, path, patience_ns));
    if (!find_library(injector, entry) && copies && is_root)
        TRY(load_copy(injector, path, patience_ns));
    const struct module *library = find_library(injector, entry);
    TRY(procfs_check_running(injector->pid));
    if (!library)
        return load_error(injector, path, copies, is_root);
    TRY(check_same_build(library, path, injector->pid));
    return injector_call(injector, injector_symbol(injector, library, entry), socket_name, 0);
}

/* What a library tells of pids is in its own terms. */
static struct error *check_namespace(const struct attachment *attachment)
{
    if (attachment->library->enters_containers || !namespace_if_foreign(attachment->pid, "pid"))
        return NULL;
    return error_cure(error_new("process %d is in another pid namespace", attachment->pid),
                      "run pyweft in its container");
}

static struct error *listen_at(pid_t pid, const char *name, int *fd)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = strlen(name);
    memcpy(address.sun_path + 1, name, size);
    *fd = namespace_unix_socket(pid, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (*fd < 0 && errno == EPERM)
        return error_cure(error_new("process %d is in another net namespace", pid),
                          "use sudo, or run pyweft in its container");
    if (*fd < 0 ||
        bind(*fd, (struct sockaddr *)&address,
             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size)) < 0 ||
        listen(*fd, SOMAXCONN) < 0)
        return error_errno(errno, "cannot make a socket for the agent");
    return NULL;
}

/* Anyone can connect to an abstract socket, and only the target gets the file. -1 if not yet. */
static int accept_agent(int listener, pid_t pid, int shared_fd)
{
    auto_close int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.pid != pid)
        return -1;
    pass_descriptor(fd, shared_fd); /* an agent that is taken has answered already */
    return take_fd(&fd);
}

static struct error *error_of_answer(char answer, pid_t pid)
{
    if (answer == ATTACH_DONE)
        return NULL;
    if (answer == ATTACH_TAKEN)
        return error_cure(error_new("process %d is being traced by another pyweft", pid),
                          "stop that one first");
    return error_cure(error_new("the agent could not start in process %d", pid),
                      "see whether the process has ended, or is out of memory or descriptors");
}

struct error *attachment_begin(struct attachment *attachment, struct module_table *modules)
{
    auto_free char *name = xasprintf("pyweft-%d-%" PRIx64, getpid(), clock_read(CLOCK_REALTIME));
    cleanup(injector_deinit) struct injector injector = {.pid = attachment->pid,
                                                         .modules = modules};
    TRY(check_namespace(attachment));
    TRY(listen_at(attachment->pid, name, &attachment->fd));
    TRY(start_library(attachment, &injector, name));
    attachment->start_ns = clock_now();
    return NULL;
}

/* From its id in the process's own PID namespace. 0 if it has gone. */
static pid_t find_thread(pid_t pid, pid_t inner_id)
{
    if (!inner_id || !namespace_if_foreign(pid, "pid"))
        return inner_id;
    cleanup(pid_list_deinit) pid_list threads = {0};
    struct process_status status;
    procfs_threads(pid, &threads);
    for (size_t i = threads.size; i-- > 0;) {
        if (procfs_status(threads.data[i], &status) && status.inner_id == inner_id)
            return threads.data[i];
    }
    return 0;
}

/* Until the agent's thread has gone, Python would warn of threads at a fork. */
static void await_thread_end(pid_t pid, pid_t tid)
{
    auto_free char *path = xasprintf("/proc/%d/task/%d", pid, tid);
    uint64_t deadline_ns = clock_now() + THREAD_END_PATIENCE_NS;
    while (tid && access(path, F_OK) == 0 && clock_now() < deadline_ns)
        usleep(100);
}

struct error *attachment_poll(struct attachment *attachment)
{
    pid_t pid = attachment->pid;
    uint64_t waited_s = (clock_now() - attachment->start_ns) / NS_PER_S;
    if (!attachment->is_connected) {
        int fd = accept_agent(attachment->fd, pid, attachment->shared_fd);
        if (fd < 0)
            return waited_s >= CONNECT_PATIENCE_S ? error_of_answer(ATTACH_FAILED, pid) : NULL;
        close(attachment->fd);
        attachment->fd = fd;
        attachment->is_connected = true;
    }
    char answer[1 + sizeof(pid_t)] = {0};
    if (read(attachment->fd, answer, sizeof answer) >= 0 || errno != EAGAIN) {
        pid_t tid;
        memcpy(&tid, answer + 1, sizeof tid);
        await_thread_end(pid, find_thread(pid, tid));
        attachment->is_done = answer[0] == ATTACH_DONE;
        return error_of_answer(answer[0], pid);
    }
    if (waited_s >= GIL_NOTICE_S && !attachment->has_told_of_gil) {
        log_info("waiting for process %d to let go of the GIL; press Ctrl-C to give up", pid);
        attachment->has_told_of_gil = true;
    }
    return NULL;
}

void attachment_deinit(struct attachment *attachment)
{
    cleanup_close(&attachment->fd);
}

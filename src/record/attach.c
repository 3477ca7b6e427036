#include "record/attach.h"

#include <sys/stat.h>

#include "abi/trace/trace_attach.h"
#include "abi/trace/trace_calls.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/live_thread.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text/units.h"
#include "inject/attach.h"
#include "inject/loading.h"
#include "inject/preload.h"
#include "record/discovery.h"
#include "target/proc/namespaces.h"
#include "trace/native/running.h"
#include "trace/schedule.h"
#include "trace/threads.h"

static const uint64_t PATIENCE_NS = 5 * NS_PER_S;
/* One worker that hangs must not keep the others from being traced. */
static const uint64_t CHILD_PATIENCE_NS = 2 * NS_PER_S;

static const struct injected_library agent = {
    AGENT_NAME, ATTACH_ENTRY, (const struct expected_call[]){ATTACH_CALLS, TRACING_CALLS, {0}},
    .enters_containers = true};

struct attaching {
    struct trace_session *session;
    const struct signals *signals;
    bool is_interrupted;
};

static struct error *await_hooks(struct attaching *attaching, struct attachment *attachment,
                                 bool is_child)
{
    struct trace_session *session = attaching->session;
    for (;;) {
        TRY(attachment_poll(attachment));
        if (attachment->is_done)
            return NULL;
        uint64_t now_ns = clock_now(), due_ns = trace_session_advance(session, now_ns);
        if (is_child && attachment->is_connected &&
            now_ns > attachment->start_ns + CHILD_PATIENCE_NS)
            return error_new("it does not let go of the GIL");
        int fds[] = {attachment->fd, session->source.fd};
        int signal = signals_wait(attaching->signals, fds, ARRAY_SIZE(fds), due_ns - now_ns);
        attaching->is_interrupted = signal && signal != SIGCHLD && !is_stop_signal(signal);
        if (attaching->is_interrupted)
            return error_cure(error_new("stopped before process %d was traced", attachment->pid),
                              "it runs on as it did");
    }
}

static struct error *attach_one(struct attaching *attaching, pid_t pid, bool is_child)
{
    struct trace_session *session = attaching->session;
    uint64_t patience_ns = is_child ? CHILD_PATIENCE_NS : PATIENCE_NS;
    if (native_rules_have(&session->options->native, RULE_PATCH))
        TRY(running_await_chance(pid, patience_ns));
    cleanup(attachment_deinit) struct attachment attachment = {
        pid, &agent, session->channel.file.fd, patience_ns, .fd = -1};
    TRY(attachment_begin(&attachment, &session->registry->modules));
    vector_push(&session->attached, pid);
    session->channel.control->forbids_vm_read |= attachment.forbids_vm_read;
    if (is_child && session->schedule)
        schedule_log_add(session->schedule, pid);
    auto_free char *copy = session->options->usdt ? loaded_copy_path(pid) : NULL;
    if (copy)
        log_info("process %d has its own copy of the USDT probes, in %s", pid, copy);

    cleanup(stop_release) struct stopped_process stopped = {0};
    session->stopped = &stopped;
    struct error *error = await_hooks(attaching, &attachment, is_child);
    session->stopped = NULL;
    return error;
}

static bool runs_same_program(pid_t first, pid_t second)
{
    auto_free char *first_path = xasprintf("/proc/%d/exe", live_thread(first));
    auto_free char *second_path = xasprintf("/proc/%d/exe", live_thread(second));
    struct stat a, b;
    return stat(first_path, &a) == 0 && stat(second_path, &b) == 0 && is_same_file(&a, &b);
}

static struct error *attach_child(struct attaching *attaching, pid_t pid)
{
    if (namespace_if_foreign(pid, "pid") != attaching->session->pid_namespace)
        return error_cure(error_new("it is in another PID namespace"),
                          "give it a 'trace -p' of its own");
    return attach_one(attaching, pid, true);
}

static void report_left_out(struct trace_session *session, pid_t pid, struct error *error)
{
    struct error *gone = procfs_check_running(pid);
    if (!gone) {
        trace_warn(session, "child %d is left out: %s%s%s", pid, error->message,
                   error->cure ? "; " : "", error->cure ? error->cure : "");
        capture_add_loss(session->writer, LOSS_PROCESS, 1);
    }
    error_destroy(gone);
    error_destroy(error);
}

/* Parents come first, so that whatever they fork meanwhile has the agent already. */
static struct error *attach_descendants(struct attaching *attaching, pid_t root)
{
    struct trace_session *session = attaching->session;
    cleanup(pid_list_deinit) pid_list tree = {0};
    procfs_children(root, &tree);
    for (size_t next = 0; next < tree.size; next++) {
        pid_t pid = tree.data[next];
        if (pid == getpid())
            continue;
        bool is_wanted = (maps_python(pid) || runs_same_program(pid, root)) &&
                         !trace_has_joined(session, pid, pid);
        struct error *error = is_wanted ? attach_child(attaching, pid) : NULL;
        if (attaching->is_interrupted)
            return error;
        if (error)
            report_left_out(session, pid, error);
        procfs_children(pid, &tree);
    }
    size_t count = session->attached.size - 1;
    if (count)
        log_info("attached to process %d and %zu %s", root, count,
                 plural(count, "child", "children"));
    return NULL;
}

struct error *attach_agent(struct trace_session *session, pid_t pid, bool takes_children,
                           const struct signals *signals)
{
    struct attaching attaching = {session, signals, false};
    session->pid_namespace = namespace_if_foreign(pid, "pid");
    TRY(attach_one(&attaching, pid, false));
    return takes_children ? attach_descendants(&attaching, pid) : NULL;
}

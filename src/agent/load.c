/* What the agent does when the dynamic loader starts it, in a program that pyweft has launched. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "abi/trace/trace_calls.h"
#include "agent/exec.h"
#include "agent/native/loader.h"
#include "agent/python/start.h"
#include "agent/ring.h"

static void write_command(struct agent_thread *thread, char **argv)
{
    char command[PATH_MAX];
    size_t size = 0;
    for (; argv && *argv && size < sizeof command; argv++) {
        size_t part = strnlen(*argv, sizeof command - size - 1);
        memcpy(command + size, *argv, part);
        size += part;
        command[size++] = '\0';
    }
    ring_put(thread, (struct trace_record){.kind = TRACE_COMMAND, .size = size}, command);
}

/* The next program will not know the filters that this one has installed. */
static bool prepare_exec(void)
{
    if (!sandbox_allows_all(VM_READ_CALLS))
        agent.control->forbids_vm_read = true;
    return agent_is_wanted();
}

static void count_refusal(void)
{
    __atomic_add_fetch(&agent.control->programs_refused, 1, __ATOMIC_RELAXED);
}

static void leave_strict_thread(const struct sock_fprog *filter)
{
    if (filter)
        return;
    __atomic_add_fetch(&agent.control->threads_refused, 1, __ATOMIC_RELAXED);
    agent_self = AGENT_NO_THREAD;
}

static const struct expected_call calls[] = {TRACING_CALLS, {0}};
static const struct exec_client exec_client = {TRACE_VARIABLE, calls, prepare_exec,
                                               .count_refusal = count_refusal};

__attribute__((constructor)) static void load(int argc, char **argv)
{
    (void)argc;
    struct agent_thread *thread = agent_hold();
    if (!thread)
        return;
    int saved_errno = errno;
    thread->is_calling_out = true;
    write_command(thread, argv);
    exec_start(&exec_client, getenv(TRACE_VARIABLE));
    sandbox_before_filter = leave_strict_thread;
    python_start(thread);
    if (!(agent.settings.options & TRACE_PROBES))
        native_start(thread);
    errno = saved_errno;
    thread->is_calling_out = false;
    agent_release(thread);
}

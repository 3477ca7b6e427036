#include "inject/seccomp.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "target/proc/procfs.h"

enum {
    UNCOUNTED = -1 /* strict mode, or filters on a kernel before 5.9, which does not count them */
};

static long count_filters(pid_t tid)
{
    cleanup(buffer_deinit) struct buffer status = {0};
    if (!procfs_read(tid, "status", &status))
        return 0;
    const char *text = buffer_str(&status).data, *mode = strstr(text, "\nSeccomp:");
    const char *count = strstr(text, "\nSeccomp_filters:");
    long number = mode ? strtol(strchr(mode, ':') + 1, NULL, 10) : SECCOMP_MODE_DISABLED;
    if (number == SECCOMP_MODE_DISABLED)
        return 0;
    return number == SECCOMP_MODE_FILTER && count ? strtol(strchr(count, ':') + 1, NULL, 10)
                                                  : UNCOUNTED;
}

/* These two do not return, and every program needs them. */
static bool can_be_tried(const struct expected_call *call)
{
    return call->number != SYS_exit && call->number != SYS_rt_sigreturn;
}

struct error *seccomp_check_own(const struct expected_call *calls)
{
    if (!count_filters(getpid()))
        return NULL;
    size_t *reached =
        mmap(NULL, sizeof *reached, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = reached == MAP_FAILED ? -1 : fork();
    if (child < 0)
        return error_errno(errno, "cannot start a process to try the seccomp filter");
    if (child == 0) {
        signal(SIGSYS, SIG_DFL);
        prctl(PR_SET_DUMPABLE, 0); /* so that it leaves no core */
        for (; calls[*reached].name; ++*reached) {
            const long *a = calls[*reached].arguments;
            if (can_be_tried(&calls[*reached]))
                syscall(calls[*reached].number, a[0], a[1], a[2], a[3], a[4], a[5]);
        }
        _exit(0);
    }
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    const char *name = calls[*reached].name;
    munmap(reached, sizeof *reached);
    if (!name)
        return NULL;
    return error_cure(error_new("the seccomp filter that pyweft runs under would kill the program "
                                "when the agent calls %s",
                                name),
                      "allow that call, or sample the program with 'pyweft record'");
}

/* False if they cannot be read. */
static bool find_forbidden(pid_t tid, const struct expected_call *calls, const char **name)
{
    auto_free struct sock_filter *program = xcalloc(BPF_MAXINSNS, sizeof *program);
    long length, index = 0;
    for (; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program)) > 0; index++) {
        for (const struct expected_call *call = calls; call->name && !*name; call++) {
            if (seccomp_forbids(program, (size_t)length, call->number, call->arguments))
                *name = call->name;
        }
    }
    return index && errno == ENOENT;
}

struct error *seccomp_check_stopped(pid_t pid, pid_t tid, const struct expected_call *calls)
{
    long count = count_filters(tid);
    cleanup(pid_list_deinit) pid_list threads = {0};
    procfs_threads(pid, &threads);
    vector_for_each(other, &threads) {
        if ((unsigned long)count_filters(*other) > (unsigned long)count)
            return error_cure(error_new("thread %d of process %d has a seccomp filter of its own, "
                                        "which might kill it for a call of the agent's",
                                        *other, pid),
                              "start the program under pyweft");
    }
    const char *name = NULL;
    if (count && !find_forbidden(tid, calls, &name)) {
        if (count != UNCOUNTED && count == count_filters(getpid()))
            return seccomp_check_own(calls);
        return error_cure(error_new("process %d has a seccomp filter that might kill it for a call "
                                    "of the agent's, and pyweft may not read the filter",
                                    pid),
                          "run pyweft with CAP_SYS_ADMIN and no filter of its own, or start the "
                          "program under pyweft");
    }
    if (!name)
        return NULL;
    return error_cure(
        error_new("the seccomp filter of process %d would kill it when the agent calls %s", pid,
                  name),
        "allow that call, or start the program under pyweft");
}

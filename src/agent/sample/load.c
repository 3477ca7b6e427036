/* The two ways in which the sampling agent starts: preloaded, or called in a running process. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "abi/trace/trace_attach.h"
#include "agent/exec.h"
#include "agent/handover.h"
#include "agent/sample/allocations/allocations.h"
#include "agent/sample/imports.h"
#include "agent/sample/ticks.h"
#include "agent/sample/wrappers.h"

static bool is_preloaded;

/* Not null in a program that has CPython from its start. */
extern int Py_IsInitialized(void) __attribute__((weak));
extern void *__libc_stack_end;

/* Removes the variable, and returns its value. A shell has an unsetenv of its own. */
static char *take_variable(const char *prefix)
{
    char **place = environ;
    while (place && *place && strncmp(*place, prefix, strlen(prefix)) != 0)
        place++;
    char *value = place && *place ? *place + strlen(prefix) : NULL;
    for (; value && *place; place++)
        place[0] = place[1];
    return value;
}

/* Leaves the program the environment that it would have had. agent/exec.h puts the agent back. */
static void hide_from_preload_list(void)
{
    const char *own_path = exec_own_path();
    for (char **place = environ; own_path && *place; place++) {
        if (strncmp(*place, "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            continue;
        char *list = *place + strlen("LD_PRELOAD="), *start = strstr(list, own_path);
        char *end = start ? start + strcspn(start, ": ") : NULL;
        while (start && start > list && !strchr(": ", start[-1]))
            start--;
        if (start == list && !*end)
            take_variable("LD_PRELOAD=");
        else if (start == list)
            memmove(start, end + 1, strlen(end + 1) + 1);
        else if (start)
            memmove(start - 1, end, strlen(end) + 1);
        return;
    }
}

/* A debugger or strace would show each of the agent's signals. */
static bool is_traced(void)
{
    char text[512] = "";
    long fd = kernel_call(openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    kernel_call(read, fd, text, sizeof text - 1);
    kernel_call(close, fd);
    const char *field = strstr(text, "TracerPid:\t");
    return field && field[strlen("TracerPid:\t")] != '0';
}

/* Some containers refuse the calls by which the agent reads memory safely. */
static bool can_read_memory(void)
{
    char byte = 0;
    struct iovec span = {&byte, 1};
    long tid = kernel_call(gettid);
    return kernel_call(process_vm_readv, tid, &span, 1, &span, 1) == 1 &&
           kernel_call(process_vm_writev, tid, &span, 1, &span, 1) == 1;
}

static bool start(int fd, enum image_origin origin, char **argv)
{
    static bool has_key;
    session.main_stack_top = argv ? (uintptr_t)(argv - 1) : (uintptr_t)__libc_stack_end;
    if (!session_connect(fd))
        return false;
    if (origin == ORIGIN_EXEC && session.control->period_ns && is_traced()) {
        session.control = NULL;
        return false;
    }
    has_key = has_key || threads_init();
    if (!has_key || !can_read_memory() || !ticks_take_signal() || !session_join(origin, argv))
        return false;
    wrappers_start();
    return true;
}

static void start_preloaded(const char *address, char **argv)
{
    hide_from_preload_list();
    int fd = *address ? handover_open(address) : -1;
    if (fd < 0 || !start(fd, ORIGIN_EXEC, argv))
        return;
    signals_mask(SIG_UNBLOCK, UINT64_C(1) << (SAMPLER_SIGNAL - 1));
    struct sampled_thread *thread = thread_allocate();
    if (thread) {
        thread_adopt(thread, NULL);
        ticks_start(thread);
    }
    if (wrappers_missed_a_thread)
        ticks_invite_threads();
    allocations_start();
    if (Py_IsInitialized) /* so that the very first sample has its Python frames */
        session_sync();
}

__attribute__((constructor)) static void load(int argc, char **argv)
{
    (void)argc;
    int saved_errno = errno;
    const char *address = take_variable(SAMPLER_VARIABLE "=");
    is_preloaded = address;
    if (address)
        start_preloaded(address, argv);
    errno = saved_errno;
}

static enum attach_answer start_attached(int socket)
{
    if (session_is_sampling() && session_is_callers())
        return ATTACH_TAKEN;
    int fd = session.has_left ? -1 : handover_receive(socket);
    if (fd < 0 || !start(fd, ORIGIN_ATTACH, NULL))
        return ATTACH_FAILED;
    if (!is_preloaded)
        imports_interpose();
    allocations_start();
    ticks_invite_threads();
    return ATTACH_DONE;
}

/* pyweft has a thread of the program call it, with all signals blocked. */
__attribute__((visibility("default"))) void pyweft_attach_sampler(const char *name);

void pyweft_attach_sampler(const char *name)
{
    int saved_errno = errno;
    int socket = handover_connect(name);
    if (socket >= 0) {
        /* A pyweft that is stopped just now must not keep the thread. */
        struct timeval patience = {.tv_sec = 1};
        setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        char answer = (char)start_attached(socket);
        send(socket, &answer, 1, MSG_NOSIGNAL);
        close(socket);
    }
    errno = saved_errno;
}

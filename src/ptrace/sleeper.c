#include "ptrace/sleeper.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "ptrace/descriptor.h"
#include "ptrace/timeout.h"
#include "ptrace/transfer.h"
#include "target/proc/blocked_call.h"
#include "target/proc/last_run.h"
#include "target/proc/maps.h"
#include "target/proc/procfs.h"

void sleeper_await_run(pid_t tid)
{
    enum {
        PATIENCE_NS = 100 * NS_PER_MS,
        POLL_US = 200,
    };
    auto_close int call_fd = blocked_call_open(tid, tid);
    auto_close int schedule_fd = procfs_open_thread_file(tid, tid, "schedstat");
    struct blocked_call call;
    struct schedule before, now;
    uint64_t end_ns = clock_now() + PATIENCE_NS;
    schedule_read(schedule_fd, &before);
    while (blocked_call_read(call_fd, &call) == ACTIVITY_RUNNING &&
           schedule_read(schedule_fd, &now) && now.run_ns == before.run_ns && clock_now() < end_ns)
        usleep(POLL_US);
}

bool sleeper_read(pid_t tid, struct sleeper *sleeper)
{
    struct blocked_call blocked;
    struct process_status status;
    *sleeper = (struct sleeper){tid, .sleeps = procfs_count_sleeps(tid)};
    auto_close int fd = blocked_call_open(tid, tid);
    if (blocked_call_read(fd, &blocked) != ACTIVITY_BLOCKED)
        return false;
    sleeper->is_hidden = !blocked.registers.known;
    if ((blocked.number < 0 && !sleeper->is_hidden) || !procfs_status(tid, &status) ||
        status.state == 'T' || status.state == 't')
        return false;
    sleeper->call.number = blocked.number;
    for (int i = 0; i < SYSCALL_ARGUMENT_COUNT; i++)
        sleeper->call.arguments[i] = blocked.registers.value[arch_syscall_arguments[i]];
    sleeper->pc = blocked.registers.value[REGISTER_PC];
    return true;
}

bool sleeper_find(pid_t tid, struct sleeper *sleeper)
{
    if (sleeper_read(tid, sleeper))
        return true;
    sleeper_await_run(tid);
    return sleeper_read(tid, sleeper);
}

static bool is_in_libc(pid_t tid, uint64_t pc)
{
    cleanup(maps_deinit) struct maps maps = {0};
    maps_read(tid, &maps);
    vector_for_each(line, &maps.lines) {
        if (pc >= line->start && pc < line->end)
            return strstr(line->path, "/libc.so") || strstr(line->path, "/libc-2.") ||
                   strstr(line->path, "/libpthread") || strstr(line->path, "/ld-musl");
    }
    return false;
}

/* Such a timeout is no argument, so it cannot be shortened. */
static bool has_socket_timeout(const struct sleeper *sleeper)
{
    long number = sleeper->call.number;
    bool receives = number == SYS_read || number == SYS_readv || number == SYS_recvfrom ||
                    number == SYS_recvmsg || number == SYS_accept || number == SYS_accept4;
    struct timeval timeout;
    return (receives || number == SYS_connect) &&
           descriptor_socket_option(sleeper->tid, (int)sleeper->call.arguments[0],
                                    receives ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout,
                                    sizeof timeout) &&
           timerisset(&timeout);
}

/*
 * By the kernel function that it sleeps in. These serve only calls that transfer nothing while they
 * wait, and that know no socket's timeout. The kernel resumes all but epoll's by itself.
 */
static bool hidden_call_may_be_stopped(pid_t tid, bool injects)
{
    static const char *const resumed[] = {"futex",       "nanosleep", "poll_schedule",
                                          "do_sys_poll", "do_select", "pipe_read",
                                          "do_wait",     "pause",     "sigsuspend"};
    cleanup(buffer_deinit) struct buffer text = {0};
    procfs_read(tid, "wchan", &text);
    const char *function = buffer_str(&text).data;
    for (size_t i = 0; i < ARRAY_SIZE(resumed); i++) {
        if (strstr(function, resumed[i]))
            return true;
    }
    return injects && !arch_settles_calls_early &&
           (strstr(function, "ep_poll") || strstr(function, "epoll_wait"));
}

bool sleeper_may_be_stopped(const struct sleeper *sleeper, bool injects)
{
    const struct system_call *call = &sleeper->call;
    if (sleeper->is_hidden)
        return hidden_call_may_be_stopped(sleeper->tid, injects);
    if (timeout_read(sleeper->tid, call))
        return (!injects && timeout_survives_stop(call)) || is_in_libc(sleeper->tid, sleeper->pc);
    return !transfer_may_have_begun(call) && !has_socket_timeout(sleeper);
}

bool sleeper_is_unmoved(const struct sleeper *sleeper)
{
    struct sleeper now;
    return sleeper_read(sleeper->tid, &now) && procfs_count_sleeps(sleeper->tid) == sleeper->sleeps;
}

/* The wait may seem shorter than it is, but never longer, so a timeout never comes early. */
void sleeper_time_wait(struct sleeper *sleeper)
{
    if (!sleeper->is_hidden &&
        (!timeout_read(sleeper->tid, &sleeper->call) || !is_in_libc(sleeper->tid, sleeper->pc)))
        return;
    sleeper->since_ns = thread_last_ran_ns(sleeper->tid);
}

void sleeper_deduct_wait(const struct sleeper *sleeper, struct stopped_thread *stopped)
{
    struct system_call call = stopped->call;
    /* The stop counts as a sleep. After any more, this is another call than the one timed. */
    if (!sleeper->since_ns || procfs_count_sleeps(sleeper->tid) > sleeper->sleeps + 1)
        return;
    if (sleeper->is_hidden ? !is_in_libc(sleeper->tid, stopped->registers.value[REGISTER_PC])
                           : call.number != sleeper->call.number)
        return;
    uint64_t timeout_ns = timeout_read(sleeper->tid, &call);
    uint64_t waited_ns = MIN(clock_now() - sleeper->since_ns, timeout_ns);
    /* The far end of the red zone, which no signal frame touches and those wrappers do not use. */
    uint64_t top = stopped->registers.value[REGISTER_SP] -
                   MAX(STACK_RED_ZONE - (int)sizeof(struct timespec), 0);
    if (timeout_ns && timeout_write(sleeper->tid, top, timeout_ns - waited_ns, &call))
        arch_set_arguments(stopped, call.arguments);
}

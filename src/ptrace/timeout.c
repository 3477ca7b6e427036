#include "ptrace/timeout.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "ptrace/stack.h"
#include "target/memory.h"

static const struct timed_call {
    long number;
    int argument;
    bool in_milliseconds; /* or else it points at a timespec */
    bool survives_stop;
} timed_calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, 3, true, false},       {SYS_poll, 2, true, true},
#endif
    {SYS_epoll_pwait, 3, true, false},      {SYS_epoll_pwait2, 3, false, false},
    {SYS_rt_sigtimedwait, 2, false, false}, {SYS_semtimedop, 3, false, false},
    {SYS_io_getevents, 4, false, false},    {SYS_nanosleep, 0, false, true},
    {SYS_clock_nanosleep, 2, false, true},
};

static const struct timed_call *find_timed_call(const struct system_call *call)
{
    for (size_t i = 0; i < ARRAY_SIZE(timed_calls); i++) {
        if (timed_calls[i].number == call->number)
            return &timed_calls[i];
    }
    return NULL;
}

/* A sleep may be until a given time, or have the kernel count down in its own timespec. */
static bool keeps_own_time(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    return call->number == SYS_nanosleep
               ? arguments[0] == arguments[1]
               : call->number == SYS_clock_nanosleep &&
                     (arguments[1] & TIMER_ABSTIME || arguments[2] == arguments[3]);
}

uint64_t timeout_read(pid_t tid, const struct system_call *call)
{
    enum {
        LONGEST_SECONDS = 1 << 30
    };
    const struct timed_call *timed = find_timed_call(call);
    if (!timed || keeps_own_time(call))
        return 0;
    uint64_t argument = call->arguments[timed->argument];
    struct timespec time;
    if (timed->in_milliseconds)
        return (uint64_t)MAX((int)argument, 0) * NS_PER_MS;
    if (!argument || !memory_read(memory_of(tid), argument, &time, sizeof time) ||
        time.tv_sec > LONGEST_SECONDS)
        return 0;
    return clock_from_timespec(time);
}

bool timeout_survives_stop(const struct system_call *call)
{
    const struct timed_call *timed = find_timed_call(call);
    return timed && timed->survives_stop;
}

bool timeout_write(pid_t tid, uint64_t top, uint64_t timeout_ns, struct system_call *call)
{
    const struct timed_call *timed = find_timed_call(call);
    struct timespec time = clock_timespec(timeout_ns);
    uint64_t place = top - sizeof time;
    if (!timed->in_milliseconds && !stack_write(tid, place, &time, sizeof time))
        return false;
    call->arguments[timed->argument] =
        timed->in_milliseconds ? (timeout_ns + NS_PER_MS - 1) / NS_PER_MS : place;
    return true;
}

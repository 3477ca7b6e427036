#include "sample/in_process/rate.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "sample/in_process/perf_clock.h"

enum {
    /* At a higher rate, the handler would leave the program too little of each period. */
    SHORTEST_PERIOD_NS = 100 * NS_PER_US,
};

/*
 * Whether CPU timers expire on the way back to user mode (CONFIG_POSIX_CPU_TIMERS_TASK_WORK). That
 * shows only in a rare race, so it cannot be tried, and the version has to tell.
 */
static bool defers_cpu_timers(void)
{
    struct utsname system;
    uname(&system);
    char *rest;
    long major = strtol(system.release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    long first_minor = strcmp(system.machine, "x86_64") == 0 ? 9 : 16;
    return major > 5 || (major == 5 && minor >= first_minor);
}

struct error *rate_find(uint64_t wanted_ns, struct rate *rate)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    *rate = (struct rate){wanted_ns, MAX((uint64_t)tick.tv_nsec, NS_PER_MS),
                          .ticks_in_user_mode_only = !defers_cpu_timers()};
    if (wanted_ns >= rate->tick_ns)
        return NULL;
    struct error *error = perf_clock_probe();
    rate->uses_perf = !error;
    rate->period_ns = error ? rate->tick_ns : MAX(wanted_ns, SHORTEST_PERIOD_NS);
    if (!error && rate->period_ns != wanted_ns)
        return error_cure(error_new("a signal handler cannot keep up with more"),
                          "BPF can, as root");
    return error;
}

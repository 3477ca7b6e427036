/*
 * The scheduler notes that time by a clock which leaves out interrupts and stolen time, so each
 * CPU's lags by a different and growing amount. pyweft moves to the CPU to measure the lag.
 */
#include "target/proc/last_run.h"

#include <sched.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"
#include "target/proc/procfs.h"
#include "target/proc/stat.h"

/* One moment, by both clocks. It serves for everything before it. */
struct reading {
    uint64_t scheduler_ns, now_ns;
};

/* By the scheduler's clock; or 0. */
static uint64_t last_run_ns(pid_t tid)
{
    char text[256] = "";
    auto_close int fd = procfs_open_thread_file(tid, tid, "sched");
    const char *line =
        fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strstr(text, "\nse.exec_start") : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? (uint64_t)(strtod(colon + 1, NULL) * NS_PER_MS) : 0;
}

static void read_clocks(size_t cpu, struct reading *reading)
{
    cpu_set_t own, one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_getaffinity(0, sizeof own, &own) < 0 || sched_setaffinity(0, sizeof one, &one) < 0)
        return;
    clock_read(CLOCK_THREAD_CPUTIME_ID); /* brings the scheduler's figures up to date */
    reading->scheduler_ns = last_run_ns(gettid());
    reading->now_ns = clock_now();
    sched_setaffinity(0, sizeof own, &own);
}

uint64_t thread_last_ran_ns(pid_t tid)
{
    static struct reading readings[CPU_SETSIZE];
    uint64_t ran_ns = last_run_ns(tid), cpu = proc_stat_read(tid, tid).cpu;
    if (!ran_ns || cpu >= CPU_SETSIZE)
        return clock_now();
    struct reading *reading = &readings[cpu];
    if (reading->scheduler_ns < ran_ns)
        read_clocks(cpu, reading);
    if (reading->scheduler_ns < ran_ns)
        return clock_now();
    return reading->now_ns - MIN(reading->now_ns, reading->scheduler_ns - ran_ns);
}

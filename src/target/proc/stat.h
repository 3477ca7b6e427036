/* The fields of /proc/PID/stat that pyweft uses. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct proc_stat {
    uint64_t faults;      /* minor and major ones */
    uint64_t start_ticks; /* since the machine booted */
    uint64_t stack_start;
    uint64_t cpu; /* on which it last ran */
};

/* Of a thread, or of the whole process if `tid` is 0. All are 0 if it has gone. */
struct proc_stat proc_stat_read(pid_t pid, pid_t tid);

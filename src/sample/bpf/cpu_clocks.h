/*
 * One timer on each CPU, which runs the BPF program. A timer of the thread's own would start
 * anew in each new thread, and never fire in a short one.
 *
 * The same perf events report new executable mappings, in every process: the reader picks its own.
 */
#pragma once

#include "base/error.h"
#include "target/proc/maps.h"

struct mapping_event {
    uint64_t time_ns;
    pid_t pid;
    bool is_exec; /* all earlier mappings are gone; `line` is unused */
    struct map_line line;
};

/* A zeroed one is closed. */
struct cpu_clocks {
    int program;
    uint64_t period_ns;
    VECTOR(struct cpu_clock) clocks;
    VECTOR(struct mapping_event) events; /* in time order, from `first` on */
    size_t first;
    uint64_t lost_events;
};

/* The timers start at once. `clocks` needs cpu_clocks_deinit either way. */
struct error *cpu_clocks_open(struct cpu_clocks *clocks, int program, uint64_t period_ns)
    must_check;

/*
 * A timer stops for good when its CPU goes offline, as most do at a suspend. This replaces
 * those that have stood still since the last call, and adds those of new CPUs. Each new one
 * counts as a lost event, since mappings went unreported there.
 */
struct error *cpu_clocks_renew(struct cpu_clocks *clocks) must_check;

void cpu_clocks_set_period(struct cpu_clocks *clocks, uint64_t period_ns);
void cpu_clocks_stop(struct cpu_clocks *clocks);
void cpu_clocks_deinit(struct cpu_clocks *clocks);

/* Collects the events that have arrived. Cheap if there are none. */
void cpu_clocks_collect(struct cpu_clocks *clocks);

/* The oldest collected event, unless it is later than `until_ns`. The caller frees its path. */
bool cpu_clocks_next_event(struct cpu_clocks *clocks, uint64_t until_ns,
                           struct mapping_event *event);

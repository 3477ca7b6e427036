/* Follows threads, children, execs and exits by looking in /proc, where no events tell of them. */
#pragma once

#include "sample/sampler.h"

/* Fill in the first three. Both functions may be NULL. */
struct scan {
    uint64_t interval_ns; /* or longer, if there is much to look at */
    /* Comes before a thread or a program is taken for gone. It may change the registry. */
    void (*catch_up)(struct sampler *sampler);
    /* Comes just before a thread is removed, and returns when that ended. */
    uint64_t (*finish_thread)(struct thread *thread);

    uint64_t next_ns;
};

/* Looks at every process, if that is due. */
void scan_continue(struct scan *scan, struct sampler *sampler, uint64_t now_ns);

/* For a sampler's `attach`. */
struct error *scan_attach(const struct scan *scan, struct sampler *sampler, pid_t pid,
                          pid_t parent_pid, bool launched) must_check;

/* Forgets the program of a process that has been seen to exec. Its CPU clock goes on. */
void scan_begin_exec(const struct scan *scan, struct sampler *sampler, struct process *process,
                     uint64_t now_ns);

void scan_remove_process(const struct scan *scan, struct process *process, uint64_t now_ns);

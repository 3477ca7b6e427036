/* One run of `record` or `trace`, from its start to the finished capture. */
#pragma once

#include "alloc/options.h"
#include "base/files/output_file.h"
#include "record/backend.h"
#include "record/launch.h"
#include "trace/session.h"

struct recording_options {
    uint64_t period_ns;         /* 0 in a trace without samples */
    uint64_t duration_ns;       /* 0 for as long as the target lives */
    uint64_t flush_interval_ns; /* 0 for the usual */
    enum backend_choice backend;
    enum unwind_method unwind;
    enum memory_choice memory;
    struct memory_interval memory_interval;
    bool nonblocking, exact_gc, follow_children, hide_progress, takes_marks;
    const char *cgroup; /* with these two the targets come and go: see discovery.h */
    bool takes_all;
    bool starts_paused;
    int toggle_signal;   /* pauses and resumes; or 0 */
    uint32_t ready_fd;   /* gets a line, and is closed, once the target is being recorded; or 0 */
    bool is_frugal;      /* see struct tracker */
    bool holds_no_roots; /* see struct module_table */
};

static inline bool recording_discovers(const struct recording_options *options)
{
    return options->cgroup || options->takes_all;
}

/* Fill in the members up to `context`. */
struct recording {
    struct recording_options options;
    struct signals *signals;
    struct output_file *output;
    struct launch *launch;              /* a prepared command, or NULL */
    struct process_status target;       /* if there is no command */
    pid_list other_pids;                /* to sample beside that; borrowed */
    struct trace_session *trace;        /* of the command, or NULL */
    bool (*after_flush)(void *context); /* ends the recording by returning false; or NULL */
    void *context;

    struct capture_writer *writer;
    struct registry registry; /* its modules stay open after the run */
};

/*
 * Records until the target ends, the time is up or, without a command, a signal says to stop. The
 * output takes its name once the target is being sampled. On return nothing is attached any more,
 * and a launched command may still be running.
 */
struct error *recording_run(struct recording *recording) must_check;

void recording_deinit(struct recording *recording);

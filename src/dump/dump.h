/*
 * Every thread of a process at one instant. The stacks go into a capture in memory, so that they
 * are named and viewed as any others are. What a capture has no place for stays here.
 */
#pragma once

#include "architecture/architecture.h"
#include "cpython/variables.h"
#include "naming/pass.h"
#include "sample/outside.h"

struct dump_options {
    bool follow_children;
    bool nonblocking;
    const char *sysroot; /* where a core's files are; or NULL */
    size_t value_width;  /* of a local variable; 0 reads none */
    struct naming_options naming;
};

struct dump_frame {
    frame_id id;
    python_variables variables;
};

struct dump_thread {
    pid_t tid;
    pid_t inner_id; /* in its own PID namespace */
    struct buffer name;
    struct buffer span; /* the name of the innermost one that it is in, if any */
    char system_name[THREAD_NAME_SIZE];
    struct capture_sample sample; /* its stack, state and flags */
    long system_call;             /* that it is blocked in, or -1 */
    bool is_stopped;              /* by a signal or a debugger */
    bool was_moving;              /* as it was read, so it has no native frames or variables */
    bool lacks_variables;         /* the outer ones took too long to read */
    bool is_inferred; /* in another architecture's core: some code had no unwind tables */

    uint64_t lock;     /* the address of what it waits on, unless that is a GIL; or 0 */
    pid_t lock_owner;  /* or 0 if unknown */
    bool has_timeout;  /* in that wait */
    size_t deadlock;   /* the number of the cycle of waits that it is in, from 1; or 0 */
    uint64_t switches; /* off a CPU so far, if it was read without being stopped; or 0 */

    VECTOR(struct dump_frame) frames; /* the Python ones, innermost first, if variables are read */

    /* The copy, from which the above is decoded once the process runs again. */
    struct snapshot snapshot;
    struct frame_state state; /* from a core: the registers, as its own architecture has them */
    struct buffer stacks[2];
    python_entries entries;
};

/* A suspended asyncio task, or greenlet. */
struct dump_task {
    /* Has only a name, a span, a sample, frames, and the tid of its loop's thread or 0. */
    struct dump_thread place;
    struct buffer peer; /* that it waits for, if known */
    bool is_greenlet;
};

struct dump_process {
    pid_t pid;
    process_id id;
    uid_t uid;
    gid_t gid;
    bool is_live;
    uint64_t copied_ns; /* if it is live: just before its threads were copied */
    time_t core_time;   /* when its core was written */
    int signal;         /* that it died of, in a core; or 0 */
    VECTOR(struct dump_thread) threads;
    VECTOR(struct dump_task) tasks;
    size_t deadlocks;
    pid_list children; /* that are left out of the dump */
};

struct dump {
    const struct dump_options *options;
    VECTOR(struct dump_process) processes;
    bool is_incomplete; /* a warning has said why */

    int fd; /* of the capture */
    struct registry registry;
    struct tracker *tracker;
    struct outside outside;
    struct core *core;
};

/* `dump` needs dump_deinit either way. `options` must outlive it. */
struct error *dump_init(struct dump *dump, const struct dump_options *options) must_check;
void dump_deinit(struct dump *dump);
void dump_thread_deinit(struct dump_thread *thread);

/* Stops only the threads that are running, and only for as long as copying takes. */
struct error *dump_live(struct dump *dump, pid_t pid) must_check;
struct error *dump_core(struct dump *dump, const char *path) must_check;

/* Unwinds a thread of a process that is still in the registry. Valid until the next is unwound. */
const struct native_stack *dump_unwind(struct dump *dump, const struct process *process,
                                       const struct dump_thread *thread);

/* Names the frames. Then `dump->fd` holds a whole capture. */
struct error *dump_finish(struct dump *dump) must_check;

/*
 * Has a thread of a running process call a function, at a point where it may use malloc and the
 * loader. The call returns through a signal frame, as a handler would, so pyweft lets go of the
 * thread before the call begins, and nothing depends on pyweft's staying alive.
 */
#pragma once

#include "base/error.h"
#include "ptrace/stop.h"
#include "target/address_space.h"

/* Fill in the first two. */
struct injector {
    pid_t pid;
    struct module_table *modules;

    struct address_space space;     /* as of the last stop */
    pid_t tid;                      /* the thread of the last stop */
    struct stopped_process process; /* with that thread, while it is stopped */
    bool expects_interruption;      /* its system call is CPython's, which goes on after EINTR */
    bool has_called_dlopen;         /* so that what dlerror has is not the program's */
    const struct module *sigreturn_module;
    uint64_t sigreturn;        /* in that module */
    uint64_t refused_since_ns; /* by ptrace, without a break; or 0 */
};

void injector_deinit(struct injector *injector);

/* Reads the mappings, and checks that the process runs on glibc. */
struct error *injector_open(struct injector *injector) must_check;

/* The address of what a module exports, or 0. `module` may be NULL for glibc's libraries. */
uint64_t injector_symbol(const struct injector *injector, const struct module *module,
                         const char *name);

/*
 * Stops a thread at a safe point. After a call it is the same thread, so that call has ended.
 * It stays stopped until the next call, or injector_deinit.
 */
struct error *injector_stop(struct injector *injector, uint64_t patience_ns) must_check;

/* The function gets a copy of `text`, and `number`; or only `number`, if `text` is NULL. */
struct error *injector_call(struct injector *injector, uint64_t function, const char *text,
                            uint64_t number) must_check;

/*
 * Calls a function that takes no argument, and stops the thread again as it returns. Gives the
 * stack pointer that the function had above it, or 0. Only injector_deinit may follow.
 */
uint64_t injector_call_and_hold(struct injector *injector, uint64_t function);

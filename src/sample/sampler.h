/* What the sampling back ends have in common. Each is a source of the recording loop. */
#pragma once

#include "inject/preload.h"
#include "process/source.h"
#include "sample/outside.h"
#include "sample/waits/round.h"

struct sampler_options {
    uint64_t period_ns;
    bool follow_children;
    /* A back end that calls waitpid reports here when a process exits or is stopped by a signal. */
    void (*on_status)(void *context, pid_t pid, int status);
    void *context;
    const char *program; /* of the command, if pyweft starts one */
    bool samples_faults; /* ptrace cannot, if it makes stops */
    bool stays_outside;  /* no agent goes in, unless that back end is asked for */
};

struct sampler {
    struct source source;
    const struct sampler_methods *methods;
    struct sampler_options options;
    struct registry *registry;
    struct tracker *tracker;
    struct outside outside;
    struct round round;
    uint64_t random;
    char caution[256];            /* for the user, once the target is being sampled */
    struct preloading preloading; /* that the command needs; set by `attach` */
};

struct sampler_methods {
    const char *name;
    bool calls_waitpid; /* so nobody else may, until it has finished */

    /*
     * Starts on a process, and on the children that it has from now on. One that is `launched` is
     * waiting to call exec, and is sampled from then on. `errnum` is ESRCH if it has gone.
     */
    struct error *(*attach)(struct sampler *sampler, pid_t pid, pid_t parent_pid, bool launched);

    struct source_methods source;
};

void sampler_init(struct sampler *sampler, const struct sampler_methods *methods,
                  struct tracker *tracker, const struct sampler_options *options);

/* The tick after the one that was due at `due_ns`. Ticks vary, so as not to lock on to a loop. */
uint64_t sampler_next_tick(struct sampler *sampler, uint64_t due_ns, uint64_t period_ns);

/* A name for an address space that pyweft has had no event for. Never 0. */
uint64_t sampler_new_image(struct sampler *sampler);

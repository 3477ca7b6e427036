/* Gets the sampling agent into commands and running processes, and says where it could not. */
#pragma once

#include "inject/preload.h"
#include "sample/in_process/link.h"

struct loader {
    struct link *link;
    bool may_stop;        /* a thread, for the moment that it takes to load the agent */
    uint64_t attached_ns; /* unless it is 0, a process with no agent is given one while it runs */
    struct preloaded_library library;
    struct error *own_filter; /* why pyweft's seccomp filters rule the agent out; or NULL */
    pid_list due;             /* for another attempt */
};

/* `loader` needs loader_deinit either way. */
struct error *loader_init(struct loader *loader, struct link *link, bool may_stop) must_check;

/* Accepts a zeroed one. */
void loader_deinit(struct loader *loader);

/* What to add to the environment of a command. It stays zeroed if the agent cannot go in. */
void loader_prepare_command(struct loader *loader, const char *program,
                            struct preloading *preloading);

/* Tries to load the agent into a running process. If that fails, it is tried again when it runs. */
void loader_attach(struct loader *loader, struct process *process);

/* The same for one that the registry has yet to learn of. */
void loader_attach_unknown(struct loader *loader, pid_t pid);

/* Whether a thread that has run for `ran_ns` without an agent is still likely to get one. */
bool loader_may_yet_join(struct thread *thread, uint64_t ran_ns, uint64_t now_ns);

/* A thread of the process has just been read from outside, for want of an agent. */
void loader_note_outside(struct loader *loader, struct process *process, uint64_t now_ns);

/* Makes the attempts that are due. */
void loader_continue(struct loader *loader);

/* Writes how a process ended, as an "exit" event, and where it crashed, as a "crash" event. */
#pragma once

#include "process/registry.h"

struct ending {
    uint64_t time_ns;
    int status; /* as from waitpid */
    enum {
        OOM_NO,
        OOM_LIKELY,  /* the kernel killed some process for want of memory just then */
        OOM_CERTAIN, /* the kernel had chosen this one */
    } out_of_memory; /* counts only with SIGKILL */
};

/* The process may have left the live tables. */
void process_write_ending(struct process *process, struct ending ending);

/* The thread has that stack as a signal of abi/crash.h finds no handler. */
void thread_write_crash(struct thread *thread, uint64_t time_ns, int signal, stack_id stack);

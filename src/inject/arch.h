/* What attaching needs to know of the architecture. See arch/. */
#pragma once

#include "ptrace/arch.h"
#include "symbols/elf_file.h"

/* The code for the return of a signal handler, which is in the C library or the vDSO; or 0. */
uint64_t arch_find_sigreturn(const struct elf_file *file);

struct injected_call {
    uint64_t function, sigreturn;
    const char *text; /* if it is NULL, `number` is the first argument */
    uint64_t number;
    /* A wait with a timeout ends with EINTR. Otherwise it starts again, with the timeout in
     * `stopped`. */
    bool may_interrupt;
};

/* Sets a stopped thread up for the call, with signals blocked. False, with errno, if it is as it
 * was. */
bool arch_inject_call(pid_t tid, const struct stopped_thread *stopped,
                      const struct injected_call *call);

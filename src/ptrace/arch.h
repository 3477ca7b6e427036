/* What a tracer needs to know of the architecture. See arch/. */
#pragma once

#include <sys/procfs.h>
#include <sys/types.h>
#include <sys/user.h>

#include "abi/machine.h"
#include "target/system_call.h"

struct system_call {
    long number; /* negative if the thread is not in one */
    long result;
    uint64_t arguments[SYSCALL_ARGUMENT_COUNT];
    bool lacks_first_argument; /* see entered_call.h */
};

/*
 * Whether the kernel has settled a call's fate by the time that its thread stops. It then takes no
 * notice of a result that asks for a restart, and the first argument is gone.
 */
extern const bool arch_settles_calls_early;

/* A thread that is stopped under ptrace. */
struct stopped_thread {
    struct registers registers;
    struct system_call call;
    struct user_regs_struct raw;
};

bool arch_read_thread(pid_t tid, struct stopped_thread *stopped);

/* The same from a core's NT_PRSTATUS. */
void arch_parse_thread(const elf_gregset_t registers, struct stopped_thread *stopped);

/* Changes the arguments of the call in this copy of a thread's registers. */
void arch_set_arguments(struct stopped_thread *stopped,
                        const uint64_t arguments[SYSCALL_ARGUMENT_COUNT]);

/* Gives the thread the registers of `stopped`, with the result and the arguments of `call`. */
void arch_write_call(pid_t tid, const struct stopped_thread *stopped,
                     const struct system_call *call);

/* The pthread_t of a thread, from where its list of robust mutexes is; or 0. */
uint64_t arch_control_block(pid_t tid, uint64_t robust_list);

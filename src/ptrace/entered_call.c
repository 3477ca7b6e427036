#include "ptrace/entered_call.h"

#include <sys/ptrace.h>

#include "base/cleanup.h"
#include "target/proc/blocked_call.h"
#include "target/proc/procfs.h"

void entered_call_peek(struct entered_call *entered, pid_t tid)
{
    if (!arch_settles_calls_early)
        return;
    struct blocked_call call;
    auto_close int fd = procfs_open_thread_file(tid, tid, "syscall");
    if (blocked_call_read(fd, &call) == ACTIVITY_BLOCKED) {
        const uint64_t *value = call.registers.value;
        *entered = (struct entered_call){call.number, value[REGISTER_SP], value[REGISTER_PC],
                                         call.first_argument};
    }
}

void entered_call_follow(struct entered_call *entered, pid_t tid)
{
    struct __ptrace_syscall_info info;
    if (!arch_settles_calls_early)
        return;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0)
        *entered = (struct entered_call){0};
    else if (info.op == PTRACE_SYSCALL_INFO_ENTRY)
        *entered = (struct entered_call){(long)info.entry.nr, info.stack_pointer,
                                         info.instruction_pointer, info.entry.args[0]};
}

void entered_call_recall(const struct entered_call *entered, struct stopped_thread *stopped)
{
    const uint64_t *value = stopped->registers.value;
    struct system_call *call = &stopped->call;
    if (call->lacks_first_argument && call->number == entered->number &&
        value[REGISTER_SP] == entered->sp && value[REGISTER_PC] == entered->pc) {
        call->arguments[0] = entered->first_argument;
        call->lacks_first_argument = false;
    }
}

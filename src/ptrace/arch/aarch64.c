/*
 * By the time that a thread stops, an AArch64 kernel has left its system call: it has forgotten the
 * number, and has either put the result in x0 or wound the PC back for a restart. So a call is
 * known by the instruction at or before the PC.
 */
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ptrace/arch.h"

#define SVC UINT32_C(0xd4000001)

enum {
    INSTRUCTION_SIZE = 4,
    MODE_32_BIT = 0x10, /* in PSTATE */
    NO_CALL = -1,
    ERESTARTSYS = 512,
    ERESTARTNOHAND = 514,
};

const bool arch_settles_calls_early = true;

static bool transfer(enum __ptrace_request request, pid_t tid, long set, void *data, size_t size)
{
    struct iovec span = {data, size};
    return ptrace(request, tid, set, &span) == 0;
}

static void parse_raw(struct stopped_thread *stopped)
{
    const struct user_regs_struct *raw = &stopped->raw;
    stopped->registers = (struct registers){.known = REGISTERS_ALL};
    memcpy(stopped->registers.value, raw, sizeof stopped->registers.value);
    stopped->call = (struct system_call){.number = NO_CALL, .result = (long)raw->regs[0]};
    memcpy(stopped->call.arguments, raw->regs, sizeof stopped->call.arguments);
}

static int kernel_call_number(pid_t tid)
{
    int number = NO_CALL;
    transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    return number;
}

static void find_call(pid_t tid, struct stopped_thread *stopped)
{
    const struct user_regs_struct *raw = &stopped->raw;
    struct system_call *call = &stopped->call;
    uint64_t around = (uint64_t)ptrace(PTRACE_PEEKTEXT, tid, raw->pc - INSTRUCTION_SIZE, NULL);
    if ((uint32_t)around == SVC) {
        call->number = (int)raw->regs[REGISTER_X8];
        call->arguments[0] = 0;
        call->lacks_first_argument = true;
    } else if (around >> 32 == SVC) {
        call->number = (int)raw->regs[REGISTER_X8];
        call->result = -ERESTARTSYS;
    }
}

/* Until glibc has set the thread up, the register will do for the top of its stack. */
static uint64_t read_thread_pointer(pid_t tid)
{
    uint64_t value = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &value, &size) == 0 && value)
        return pthread_of_robust_list(value);
    transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &value, sizeof value);
    return value;
}

bool arch_read_thread(pid_t tid, struct stopped_thread *stopped)
{
    /* A 32-bit program has fewer registers, and leaves this as it is. */
    stopped->raw = (struct user_regs_struct){.pstate = MODE_32_BIT};
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &stopped->raw, sizeof stopped->raw))
        return false;
    parse_raw(stopped);
    if (stopped->raw.pstate & MODE_32_BIT) {
        stopped->registers.known = 0;
        return true;
    }
    stopped->registers.thread_pointer = read_thread_pointer(tid);
    find_call(tid, stopped);
    return true;
}

void arch_parse_thread(const elf_gregset_t registers, struct stopped_thread *stopped)
{
    memcpy(&stopped->raw, registers, sizeof stopped->raw);
    parse_raw(stopped);
}

void arch_set_arguments(struct stopped_thread *stopped,
                        const uint64_t arguments[SYSCALL_ARGUMENT_COUNT])
{
    /* After the call, x0 has its result. */
    size_t first = stopped->call.result == -ERESTARTSYS ? 0 : 1;
    memcpy(stopped->call.arguments, arguments, sizeof stopped->call.arguments);
    for (size_t i = first; i < SYSCALL_ARGUMENT_COUNT; i++)
        stopped->raw.regs[i] = arguments[i];
}

void arch_write_call(pid_t tid, const struct stopped_thread *stopped,
                     const struct system_call *call)
{
    struct user_regs_struct raw = stopped->raw;
    memcpy(raw.regs, call->arguments, sizeof call->arguments);
    /* Only at the stop on a call's exit has the kernel yet to look at the result. */
    if (call->result == -ERESTARTNOHAND && kernel_call_number(tid) == NO_CALL)
        raw.pc -= INSTRUCTION_SIZE;
    else
        raw.regs[0] = (uint64_t)call->result;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw);
}

uint64_t arch_control_block(pid_t tid, uint64_t robust_list)
{
    (void)tid;
    return pthread_of_robust_list(robust_list);
}

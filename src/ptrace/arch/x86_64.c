#include "ptrace/arch.h"

#include <string.h>
#include <sys/ptrace.h>

#include "target/memory.h"

const bool arch_settles_calls_early = false;

static void parse_raw(struct stopped_thread *stopped)
{
    enum {
        CODE_SEGMENT_64 = 0x33
    }; /* 32-bit programs number their calls differently */
    const struct user_regs_struct *raw = &stopped->raw;
    stopped->registers = (struct registers){
        .value = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp, raw->rsp,
                  raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13, raw->r14, raw->r15,
                  raw->rip},
        .thread_pointer = raw->fs_base,
        .known = REGISTERS_ALL,
    };
    /*
     * rcx has the address after the call. If rip has not, the kernel has wound the thread back for
     * a restart, and rax holds the call's number, which would pass for a result.
     */
    bool is_after_call = raw->cs == CODE_SEGMENT_64 && raw->rip == raw->rcx;
    stopped->call = (struct system_call){
        .number = is_after_call ? (long)raw->orig_rax : -1,
        .result = (long)raw->rax,
        .arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
    };
}

bool arch_read_thread(pid_t tid, struct stopped_thread *stopped)
{
    if (ptrace(PTRACE_GETREGS, tid, NULL, &stopped->raw) < 0)
        return false;
    parse_raw(stopped);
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
    memcpy(stopped->call.arguments, arguments, sizeof stopped->call.arguments);
    stopped->raw.rdi = arguments[0];
    stopped->raw.rsi = arguments[1];
    stopped->raw.rdx = arguments[2];
    stopped->raw.r10 = arguments[3];
    stopped->raw.r8 = arguments[4];
    stopped->raw.r9 = arguments[5];
}

void arch_write_call(pid_t tid, const struct stopped_thread *stopped,
                     const struct system_call *call)
{
    struct stopped_thread changed = *stopped;
    arch_set_arguments(&changed, call->arguments);
    changed.raw.rax = (uint64_t)call->result;
    ptrace(PTRACE_SETREGS, tid, NULL, &changed.raw);
}

/* It points at itself, in its first word and its third. */
uint64_t arch_control_block(pid_t tid, uint64_t robust_list)
{
    enum {
        WORDS = 128
    };
    uint64_t words[WORDS], start = robust_list - sizeof words;
    if (!memory_read_sparse(memory_of(tid), start, words, sizeof words))
        return 0;
    for (size_t i = 0; i + 2 < WORDS; i++) {
        uint64_t address = start + i * sizeof *words;
        if (words[i] == address && words[i + 2] == address)
            return address;
    }
    return 0;
}

#include <elf.h>
#include <sys/uio.h>

#include "agent/sample/arch.h"
#include "agent/sample/kernel.h"

void arch_set_restorer(struct kernel_sigaction *action)
{
    (void)action; /* the vDSO has one */
}

void arch_read_registers(const ucontext_t *context, struct registers *registers)
{
    for (int i = 0; i < REGISTER_SP; i++)
        registers->value[i] = context->uc_mcontext.regs[i];
    registers->value[REGISTER_SP] = context->uc_mcontext.sp;
    registers->value[REGISTER_PC] = context->uc_mcontext.pc;
    registers->known = REGISTERS_ALL;
}

struct nearby_call arch_nearby_call(const ucontext_t *context)
{
    const uint32_t svc = 0xd4000001;
    const mcontext_t *machine = &context->uc_mcontext;
    uint32_t code[2] = {0};
    struct iovec to = {code, sizeof code},
                 from = {(void *)(machine->pc - sizeof *code), sizeof code};
    long tid = kernel_call(gettid);
    kernel_call(process_vm_readv, tid, &to, 1, &from, 1);
    return (struct nearby_call){code[0] == svc   ? CALL_BEHIND
                                : code[1] == svc ? CALL_AHEAD
                                                 : CALL_ELSEWHERE,
                                (long)machine->regs[0], (int)machine->regs[8],
                                (long)machine->regs[1]};
}

void arch_fail_call(ucontext_t *context, int errnum)
{
    context->uc_mcontext.regs[0] = (uint64_t)-errnum;
    context->uc_mcontext.pc += sizeof(uint32_t);
}

bool arch_is_import(uint32_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

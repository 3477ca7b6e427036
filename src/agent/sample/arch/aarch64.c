#include <elf.h>

#include "agent/sample/arch.h"
#include "agent/sample/memory.h"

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

/* A call that is to restart is wound back to its instruction. */
bool arch_follows_system_call(const ucontext_t *context, const struct reader *reader)
{
    const uint32_t svc = 0xd4000001;
    uint32_t code[2] = {0};
    reader_copy(reader, code, context->uc_mcontext.pc - sizeof *code, sizeof code);
    return code[0] == svc || code[1] == svc;
}

bool arch_is_import(uint32_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

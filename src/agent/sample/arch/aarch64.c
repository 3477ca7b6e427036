#include <elf.h>

#include "agent/sample/arch.h"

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

bool arch_is_import(uint32_t type)
{
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

#include <elf.h>

#include "agent/sample/arch.h"

enum {
    KERNEL_SA_RESTORER = 0x04000000
};

/*
 * Unwinders know a signal frame by exactly these instructions, provided that the byte before them
 * has no unwind table. gdb also goes by the name.
 */
void __restore_rt(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        "    nop\n"
        ".type __restore_rt, @function\n"
        "__restore_rt:\n"
        "    movq $15, %rax\n" /* rt_sigreturn */
        "    syscall\n"
        ".size __restore_rt, . - __restore_rt\n"
        ".popsection");

void arch_set_restorer(struct kernel_sigaction *action)
{
    action->flags |= KERNEL_SA_RESTORER;
    action->restorer = __restore_rt;
}

void arch_read_registers(const ucontext_t *context, struct registers *registers)
{
    static const uint8_t places[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (int i = 0; i < REGISTER_COUNT; i++)
        registers->value[i] = (uint64_t)context->uc_mcontext.gregs[places[i]];
    registers->known = REGISTERS_ALL;
}

/* The instruction takes two bytes, and leaves its return address in rcx. */
struct nearby_call arch_nearby_call(const ucontext_t *context)
{
    const greg_t *value = context->uc_mcontext.gregs;
    uint64_t distance = (uint64_t)value[REG_RCX] - (uint64_t)value[REG_RIP];
    return (struct nearby_call){distance == 0   ? CALL_BEHIND
                                : distance == 2 ? CALL_AHEAD
                                                : CALL_ELSEWHERE,
                                value[REG_RAX], value[REG_RAX], value[REG_RSI]};
}

void arch_fail_call(ucontext_t *context, int errnum)
{
    context->uc_mcontext.gregs[REG_RAX] = -errnum;
    context->uc_mcontext.gregs[REG_RIP] += 2;
}

bool arch_is_import(uint32_t type)
{
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

/* Recognises a few instructions by their bits. Callers check what they are told. */
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "unwind/arch.h"
#include "unwind/arch/aarch64_code.h"
#include "unwind/rule.h"

/* 0, which is no instruction, if there is none. */
static uint32_t code_at(const struct elf_file *file, uint64_t address)
{
    uint32_t code;
    bool is_aligned = address % INSTRUCTION_SIZE == 0;
    return is_aligned && elf_file_read(file, address, &code, sizeof code) ? code : 0;
}

/* A PLT entry or a linker's veneer: [bti c] adrp x16 */
static bool is_stub(const struct elf_file *file, uint64_t address)
{
    address += code_at(file, address) == A64_BTI_C ? INSTRUCTION_SIZE : 0;
    return (code_at(file, address) & 0x9f00001f) == 0x90000010;
}

enum call_kind arch_call_before(const struct elf_file *file, uint64_t address, uint64_t *target)
{
    uint32_t code = code_at(file, address - INSTRUCTION_SIZE);
    if (!a64_is_direct_call(code))
        return a64_is_indirect_call(code) ? CALL_INDIRECT : CALL_NONE;
    *target = address - INSTRUCTION_SIZE + (uint64_t)a64_branch_distance(code);
    return is_stub(file, *target) ? CALL_INDIRECT : CALL_DIRECT;
}

bool arch_syscall_before(const struct elf_file *file, uint64_t address)
{
    return code_at(file, address - INSTRUCTION_SIZE) == A64_SVC;
}

bool arch_is_new_thread(const struct registers *registers)
{
    uint64_t number = registers->value[REGISTER_X8];
    return registers->known == REGISTERS_ALL && registers->value[REGISTER_X0] == 0 &&
           (number == SYS_clone || number == SYS_clone3);
}

/* The vDSO's `mov x8, #139; svc #0`, or the byte before it, where a caller is looked up. */
static bool is_in_sigreturn(const struct elf_file *file, uint64_t address)
{
    uint64_t at = address / INSTRUCTION_SIZE * INSTRUCTION_SIZE;
    uint64_t last = (address + 1) / INSTRUCTION_SIZE * INSTRUCTION_SIZE;
    for (uint64_t start = at - INSTRUCTION_SIZE; start <= last; start += INSTRUCTION_SIZE) {
        if (code_at(file, start) == 0xd2801168 &&
            code_at(file, start + INSTRUCTION_SIZE) == A64_SVC)
            return true;
    }
    return false;
}

void arch_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
    enum {
        /* Past the siginfo_t, the head of the ucontext_t and the fault's address. */
        SIGNAL_REGISTERS = 128 + 176 + 8,
        PLT_HEAD_SIZE = 32,
    };
    GElf_Shdr plt;
    if (is_in_sigreturn(file, address)) {
        rule_deinit(rule);
        rule_init_signal_frame(rule, SIGNAL_REGISTERS);
    } else if (rule->kind == RULE_ROOT &&
               elf_file_find_symbol(file, SHT_DYNSYM, "__kernel_rt_sigreturn", &(GElf_Sym){0})) {
        rule->kind = RULE_NONE; /* the vDSO's "entry point" is an ordinary function without rules */
    } else if (rule->kind == RULE_NONE && file->elf && elf_file_section(file, ".plt", &plt) &&
               address - plt.sh_addr < plt.sh_size) {
        /* Only the first entry, which leads to the loader, uses the stack. */
        *rule = (struct rule){.kind = RULE_SIMPLE, .cfa_register = REGISTER_SP};
        for (uint64_t at = plt.sh_addr; at < address && address - plt.sh_addr < PLT_HEAD_SIZE;
             at += INSTRUCTION_SIZE)
            rule->cfa_offset += (int32_t)a64_stack_growth(code_at(file, at));
    }
}

/* How far below its frame record SP comes to lie. */
uint64_t arch_locals_size(const struct elf_file *file, uint64_t address)
{
    enum {
        PROLOGUE_LIMIT = 32 * INSTRUCTION_SIZE
    };
    uint64_t size = 0;
    for (uint64_t at = address; at - address < PROLOGUE_LIMIT; at += INSTRUCTION_SIZE) {
        uint32_t code = code_at(file, at);
        if (a64_is_direct_call(code) || a64_is_indirect_call(code))
            break;
        size = a64_sets_frame_pointer(code) ? a64_immediate(code) : size + a64_stack_growth(code);
    }
    return size;
}

bool arch_links_frame(const struct elf_file *file, uint64_t start, uint64_t address)
{
    const uint32_t mov_fp_sp = 0x910003fd;
    uint32_t code[12];
    size_t size = MIN(sizeof code, address - start);
    return elf_file_read(file, start, code, size) && memmem(code, size, &mov_fp_sp, sizeof *code);
}

bool arch_switches_stack(const struct elf_file *file, uint64_t start, size_t size)
{
    uint32_t code[SWITCH_RANGE / sizeof(uint32_t)];
    if (!elf_file_read(file, start, code, size))
        return false;
    for (size_t i = 0; i < size / sizeof *code; i++) {
        if ((code[i] & 0xfffffc1f) == 0x9100001f && (code[i] >> 5 & 31) < REGISTER_FP)
            return true; /* mov sp, xN */
    }
    return false;
}

void arch_far_jumps(const struct elf_file *file, uint64_t address, uint64_t size, far_jumps *jumps)
{
    auto_free uint32_t *code = xmalloc(size);
    if (!elf_file_read(file, address, code, size))
        return;
    for (uint64_t i = 0; i < size / INSTRUCTION_SIZE; i++) {
        uint64_t from = address + i * INSTRUCTION_SIZE;
        uint64_t to = from + (uint64_t)a64_branch_distance(code[i]);
        if (!a64_is_direct_call(code[i]) && to - address >= size && to < file->size + address)
            vector_push(jumps, (struct far_jump){from, to});
    }
}

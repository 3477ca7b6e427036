/* Recognises a few instructions by their bytes. Callers check what they are told. */
#include "unwind/arch.h"

#include <string.h>

#include "base/cleanup.h"
#include "unwind/rule.h"

static int64_t read_i32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* [endbr64] [bnd] jmp *disp32(%rip) */
static bool is_plt_stub(const struct elf_file *file, uint64_t address)
{
    uint8_t code[8];
    if (!elf_file_read(file, address, code, sizeof code))
        return false;
    const uint8_t *next = code + (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0);
    next += *next == 0xf2;
    return next[0] == 0xff && next[1] == 0x25;
}

/* Of an instruction that is an opcode, a ModR/M byte and what that calls for. */
static int modrm_length(uint8_t modrm, uint8_t sib)
{
    int mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return 2;
    bool has_sib = base == 4, absolute = mode == 0 && (has_sib ? (sib & 7) == 5 : base == 5);
    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

enum call_kind arch_call_before(const struct elf_file *file, uint64_t address, uint64_t *target)
{
    enum {
        LONGEST = 7
    };
    uint8_t code[LONGEST + 1] = {0};
    if (!elf_file_read(file, address - LONGEST, code, LONGEST))
        return CALL_NONE;
    if (code[LONGEST - 5] == 0xe8) { /* call rel32 */
        uint8_t first;
        *target = address + (uint64_t)read_i32(code + LONGEST - 4);
        if (elf_file_read(file, *target, &first, 1))
            return is_plt_stub(file, *target) ? CALL_INDIRECT : CALL_DIRECT;
    }
    for (int length = 2; length <= LONGEST; length++) { /* ff /2 */
        const uint8_t *start = code + LONGEST - length;
        if (start[0] == 0xff && (start[1] & 0x38) == 0x10 &&
            modrm_length(start[1], start[2]) == length)
            return CALL_INDIRECT;
    }
    return CALL_NONE;
}

bool arch_syscall_before(const struct elf_file *file, uint64_t address)
{
    uint8_t code[2];
    return elf_file_read(file, address - 2, code, 2) && code[0] == 0x0f && code[1] == 0x05;
}

bool arch_is_new_thread(const struct registers *registers)
{
    return (registers->known & REGISTER_BIT(REGISTER_AX)) && registers->value[REGISTER_AX] == 0;
}

/* The linker and the C library describe their stubs themselves, but not a module's `_fini`. */
void arch_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
    /* [endbr64;] sub $8,%rsp; add $8,%rsp; ret */
    static const char body[] = "\x48\x83\xec\x08\x48\x83\xc4\x08\xc3";
    char code[sizeof body - 1];
    GElf_Shdr fini;
    if (rule->kind != RULE_NONE || !file->elf || !elf_file_section(file, ".fini", &fini) ||
        address - fini.sh_addr >= fini.sh_size || fini.sh_size > 4 + sizeof code)
        return;
    uint64_t start = fini.sh_addr + fini.sh_size - sizeof code;
    if (elf_file_read(file, start, code, sizeof code) && memcmp(code, body, sizeof code) == 0)
        *rule = (struct rule){RULE_SIMPLE, .cfa_register = REGISTER_SP,
                              .cfa_offset = address == start + 4 ? 16 : 8, .return_offset = -8};
}

uint64_t arch_locals_size(const struct elf_file *file, uint64_t address)
{
    uint8_t code[96];
    if (!elf_file_read(file, address, code, sizeof code))
        return 0;
    for (const uint8_t *at = code; at + 7 <= code + sizeof code; at++) {
        if (memcmp(at, "\x48\x83\xec", 3) == 0 && at[3] < 0x80) /* sub $imm8, %rsp */
            return at[3];
        if (memcmp(at, "\x48\x81\xec", 3) == 0 && at[6] == 0) /* sub $imm32, %rsp */
            return (uint64_t)read_i32(at + 3);
        if (memcmp(at, "\x48\x83\xc4\x80", 4) == 0) /* add $-128, %rsp */
            return 128;
        if (memcmp(at, "\x5d\xc3", 2) == 0) /* pop %rbp; ret */
            break;
    }
    return 0;
}

bool arch_links_frame(const struct elf_file *file, uint64_t start, uint64_t address)
{
    uint8_t code[48]; /* Go checks the size of its stack first */
    size_t size = MIN(sizeof code, address - start);
    if (!elf_file_read(file, start, code, size))
        return false;
    if (memmem(code, size, "\x55\x48\x89\xe5", 4)) /* push %rbp; mov %rsp,%rbp */
        return true;
    /* mov %rbp,N(%rsp); lea N(%rsp),%rbp, with an N of one byte or of four */
    for (const uint8_t *at = code; at + 8 <= code + size; at++) {
        size_t half = at[2] == 0xac ? 8 : 5;
        if (memcmp(at, "\x48\x89", 2) == 0 && (at[2] == 0x6c || at[2] == 0xac) &&
            at + 2 * half <= code + size && memcmp(at + half, "\x48\x8d", 2) == 0 &&
            memcmp(at + 2, at + half + 2, half - 2) == 0)
            return true;
    }
    return false;
}

bool arch_switches_stack(const struct elf_file *file, uint64_t start, size_t size)
{
    uint8_t code[SWITCH_RANGE];
    if (!elf_file_read(file, start, code, size))
        return false;
    for (const uint8_t *at = code; at + 3 <= code + size; at++) {
        bool is_load = (at[0] | 1) == 0x49 && (at[1] == 0x8b || at[1] == 0x87) &&
                       (at[2] & 0x38) == 0x20; /* mov or xchg ...,%rsp */
        bool is_copy = (at[0] | 4) == 0x4c && at[1] == 0x89 && (at[2] & 0xc7) == 0xc4 &&
                       !(at[0] == 0x48 && at[2] == 0xec); /* mov REGISTER,%rsp, but not %rbp */
        if (is_load || is_copy)
            return true;
    }
    return false;
}

void arch_far_jumps(const struct elf_file *file, uint64_t address, uint64_t size, far_jumps *jumps)
{
    auto_free uint8_t *code = xmalloc(size);
    if (!elf_file_read(file, address, code, size))
        return;
    for (uint64_t i = 1; i + 5 <= size; i++) {
        bool conditional = code[i - 1] == 0x0f && (code[i] & 0xf0) == 0x80;
        uint64_t to = address + i + 5 + (uint64_t)read_i32(code + i + 1);
        if ((conditional || code[i] == 0xe9) && to - address >= size && to < file->size + address)
            vector_push(jumps, (struct far_jump){address + i, to});
    }
}

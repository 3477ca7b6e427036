/*
 * A stripped library does not say where its static functions start, so their prologues cannot be
 * read. Instead the code is followed forwards, to the nearest `ret`. What it does to the stack on
 * the way shows where the return address and the saved registers are now.
 */
#include "unwind/musl.h"

#include <Zydis/Zydis.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/map.h"

enum {
    INSTRUCTION_LIMIT = 4096,
    FRAME_SIZE_LIMIT = INT16_MAX,
    UNKNOWN = -1,
};

/* An address on the stack: what SP or FP held at the start, plus an offset. */
struct place {
    int base; /* REGISTER_SP, REGISTER_FP or UNKNOWN */
    int64_t offset;
};

/* One way through the code, so far. */
struct path {
    uint64_t address;
    struct place sp, fp;
    struct place highest_call; /* of the calls on the way, by their SP */
    struct place pushed[SAVED_REGISTER_COUNT], saved[SAVED_REGISTER_COUNT];
};

struct instruction {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static const struct place nowhere = {UNKNOWN, 0};

static bool decode_at(const struct elf_file *file, uint64_t address, struct instruction *decoded)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return elf_file_read(file, address, code, sizeof code) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, sizeof code, &decoded->head,
                                               decoded->operands));
}

static ZydisRegister register_in(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)
               : ZYDIS_REGISTER_NONE;
}

/* Its index in arch_saved_registers, or UNKNOWN. */
static int saved_index(ZydisRegister name)
{
    int number = name == ZYDIS_REGISTER_RBX   ? REGISTER_BX
                 : name == ZYDIS_REGISTER_RBP ? REGISTER_FP
                 : name >= ZYDIS_REGISTER_R12 && name <= ZYDIS_REGISTER_R15
                     ? REGISTER_R12 + (int)(name - ZYDIS_REGISTER_R12)
                     : UNKNOWN;
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++) {
        if (arch_saved_registers[i] == number)
            return i;
    }
    return UNKNOWN;
}

static struct place *tracked(struct path *path, ZydisRegister name)
{
    return name == ZYDIS_REGISTER_RSP ? &path->sp : name == ZYDIS_REGISTER_RBP ? &path->fp : NULL;
}

static struct place value_of(struct path *path, ZydisRegister name, int64_t addend)
{
    const struct place *place = tracked(path, name);
    return place ? (struct place){place->base, place->offset + addend} : nowhere;
}

static void push(struct path *path, ZydisRegister name)
{
    int index = saved_index(name);
    path->sp.offset -= STEP_WORD;
    if (index != UNKNOWN && path->pushed[index].base == UNKNOWN)
        path->pushed[index] = path->sp;
}

/* A register that the path itself has pushed was not yet saved at its start. */
static void pop(struct path *path, ZydisRegister name)
{
    int index = saved_index(name);
    if (index != UNKNOWN && path->saved[index].base == UNKNOWN &&
        (path->pushed[index].base != path->sp.base ||
         path->pushed[index].offset != path->sp.offset))
        path->saved[index] = path->sp;
    path->sp.offset += STEP_WORD;
    if (name == ZYDIS_REGISTER_RBP)
        path->fp = nowhere;
}

/* For an instruction that neither branches nor pushes or pops. */
static void assign(struct path *path, const struct instruction *decoded)
{
    const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
    struct place *place = tracked(path, register_in(to));
    if (!place || !(to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    ZydisMnemonic mnemonic = decoded->head.mnemonic;
    bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant)
        place->offset += from->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_SUB && is_constant)
        place->offset -= from->imm.value.s;
    else if (mnemonic == ZYDIS_MNEMONIC_MOV)
        *place = value_of(path, register_in(from), 0);
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE)
        *place = value_of(path, from->mem.base, from->mem.disp.value);
    else
        *place = nowhere;
}

static void note_call(struct path *path)
{
    if (path->highest_call.base != path->sp.base || path->highest_call.offset < path->sp.offset)
        path->highest_call = path->sp;
}

/*
 * After a call that never returns, a path runs on into the next function and takes that one's
 * `ret`. That shows, because the caller would then have had no frame.
 */
static bool finish(const struct path *path, struct rule *rule)
{
    int64_t cfa = path->sp.offset + RETURN_SLOT;
    if (path->sp.base == UNKNOWN || cfa < RETURN_SLOT || cfa > FRAME_SIZE_LIMIT ||
        (path->highest_call.base == path->sp.base && path->highest_call.offset >= path->sp.offset))
        return false;
    *rule = (struct rule){RULE_SIMPLE, .cfa_register = (uint8_t)path->sp.base,
                          .cfa_offset = (int32_t)cfa, .return_offset = -RETURN_SLOT};
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++) {
        if (path->saved[i].base == path->sp.base)
            rule->saved[i] = (int16_t)(path->saved[i].offset - cfa);
    }
    return true;
}

/* mov $SYS_rt_sigreturn, %rax */
static bool begins_sigreturn(const struct instruction *decoded)
{
    return decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV &&
           decoded->operands[0].reg.value == ZYDIS_REGISTER_RAX &&
           decoded->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           decoded->operands[1].imm.value.u == SYS_rt_sigreturn;
}

/* Carries out an instruction, apart from its jump. False if nothing runs right after it. */
static bool execute(struct path *path, const struct instruction *decoded)
{
    path->address += decoded->head.length;
    switch (decoded->head.mnemonic) {
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_JMP:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
        return false;
    case ZYDIS_MNEMONIC_CALL:
        note_call(path);
        return true;
    case ZYDIS_MNEMONIC_PUSH:
        push(path, register_in(&decoded->operands[0]));
        return true;
    case ZYDIS_MNEMONIC_POP:
        pop(path, register_in(&decoded->operands[0]));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        path->sp = path->fp;
        pop(path, ZYDIS_REGISTER_RBP);
        return true;
    default:
        assign(path, decoded);
        return !begins_sigreturn(decoded);
    }
}

/* Breadth first, since the shorter a path, the less can be misread on it. */
static bool follow(const struct elf_file *file, const struct path *start, struct rule *rule)
{
    auto_vector VECTOR(struct path) queue = {0};
    cleanup(map_deinit) struct map seen = {0};
    vector_push(&queue, *start);
    for (size_t next = 0; next < queue.size && next < INSTRUCTION_LIMIT; next++) {
        struct path path = queue.data[next];
        struct instruction decoded = {0};
        if (map_get(&seen, path.address) || !decode_at(file, path.address, &decoded))
            continue;
        map_put(&seen, path.address, true);
        if (decoded.head.mnemonic == ZYDIS_MNEMONIC_RET && finish(&path, rule))
            return true;
        if (execute(&path, &decoded))
            vector_push(&queue, path);
        if (decoded.head.mnemonic != ZYDIS_MNEMONIC_CALL && decoded.head.raw.imm[0].is_relative) {
            path.address += (uint64_t)decoded.head.raw.imm[0].value.s;
            vector_push(&queue, path);
        }
    }
    return false;
}

/* The code that calls `main` or a thread's function through a pointer, and exits with the result.
 */
static bool is_root(const struct elf_file *file, uint64_t return_address)
{
    static const char *const exits[] = {
        "\x89\xc7\xe8",             /* mov %eax,%edi; call exit */
        "\x48\x89\xc7\xe8",         /* mov %rax,%rdi; call pthread_exit */
        "\x48\x63\xf8\xe8",         /* movslq %eax,%rdi; the same */
        "\x89\xc7\x31\xc0\xb0\x3c", /* mov %eax,%edi; and the system call, in clone */
    };
    for (size_t i = 0; i < ARRAY_SIZE(exits); i++) {
        size_t size = strlen(exits[i]);
        const uint64_t starts[] = {return_address, return_address - size - sizeof(int32_t)};
        for (size_t k = 0; k < ARRAY_SIZE(starts); k++) { /* in the first call, or in the exit */
            char code[STEP_WORD];
            if (elf_file_read(file, starts[k], code, size) && memcmp(code, exits[i], size) == 0 &&
                arch_call_before(file, starts[k], &(uint64_t){0}) == CALL_INDIRECT)
                return true;
        }
    }
    return false;
}

void musl_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule)
{
    struct path start = {address, {REGISTER_SP, 0}, {REGISTER_FP, 0}, .highest_call = nowhere};
    for (int i = 0; i < SAVED_REGISTER_COUNT; i++)
        start.pushed[i] = start.saved[i] = nowhere;
    if (arch_call_before(file, address + 1, &(uint64_t){0}) != CALL_NONE) { /* a caller's */
        start.address++;
        note_call(&start);
    }
    if (!follow(file, &start, rule) && is_root(file, address + 1))
        rule->kind = RULE_ROOT;
}

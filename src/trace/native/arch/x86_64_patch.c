/*
 * Diverts a function's entry to its stub:
 *
 *     function:  jmp stub                 stub:  call *hook(%rip)
 *                (rest of the                    (the displaced instructions, adjusted)
 *                 displaced bytes)               jmp resume
 *     resume:    ...
 *
 * Where those five bytes are not to be had, a jump of two leads to padding nearby that holds them.
 */
#include "trace/native/arch.h"
#include "trace/native/arch/x86_64_decode.h"

enum {
    NEAR_JUMP_SIZE = 5,
    SHORT_JUMP_SIZE = 2,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_INDIRECT = 0xff,
    MODRM_CALL_TO_JUMP = (4 - 2) << 3, /* FF /2 calls, and FF /4 jumps */
};

struct assembler {
    struct patch *patch;
    uint64_t site;
    uint32_t stub_offset;
    size_t size, steps;
    bool overflowed;
};

/* The offset in the plan of a byte of the stub's code. */
static uint32_t offset_of(const struct assembler *assembler, size_t index)
{
    return assembler->stub_offset + (uint32_t)(offsetof(struct stub_block, code) + index);
}

static void emit(struct assembler *assembler, const void *bytes, size_t size)
{
    assembler->overflowed |= assembler->size + size > STUB_CODE_SIZE;
    if (assembler->overflowed)
        return;
    memcpy(assembler->patch->stub.code + assembler->size, bytes, size);
    assembler->size += size;
}

static void add_fixup(struct assembler *assembler, uint32_t offset, enum fixup_kind kind)
{
    struct patch *patch = assembler->patch;
    assembler->overflowed |= patch->fixup_count == PATCH_FIXUP_LIMIT;
    if (!assembler->overflowed)
        patch->fixups[patch->fixup_count++] = (struct plan_fixup){offset, kind};
}

/* Aims the displacement at `index`, in the instruction just emitted, at an offset in the plan. */
static void set_target_in_plan(struct assembler *assembler, size_t index, uint64_t target)
{
    uint32_t distance = (uint32_t)target - offset_of(assembler, assembler->size);
    if (!assembler->overflowed)
        memcpy(assembler->patch->stub.code + index, &distance, sizeof distance);
}

static void set_target_in_module(struct assembler *assembler, size_t index, uint64_t target)
{
    set_target_in_plan(assembler, index, target);
    add_fixup(assembler, offset_of(assembler, index), FIXUP_RELATIVE);
}

static void emit_jump(struct assembler *assembler, uint64_t target)
{
    emit(assembler, (uint8_t[NEAR_JUMP_SIZE]){OPCODE_JUMP}, NEAR_JUMP_SIZE);
    set_target_in_module(assembler, assembler->size - sizeof(int32_t), target);
}

/* From here on the stack is as it would be `distance` bytes past the patch. */
static void note_step(struct assembler *assembler, uint64_t distance)
{
    struct stub_block *stub = &assembler->patch->stub;
    assembler->overflowed |= assembler->steps == STUB_STEP_LIMIT;
    if (assembler->overflowed)
        return;
    stub->at[assembler->steps] = (uint8_t)assembler->size;
    stub->as[assembler->steps++] = (uint8_t)distance;
}

static void copy(struct assembler *assembler, const ZydisDecodedInstruction *instruction,
                 const uint8_t *bytes, uint64_t address)
{
    size_t start = assembler->size;
    emit(assembler, bytes, instruction->length);
    if (is_rip_relative(instruction)) {
        set_target_in_module(assembler, start + instruction->raw.disp.offset,
                             relative_target(instruction, address));
    }
}

/* The callee must see the return address that it always saw: unwinders and dlopen go by it. */
static bool move_call(struct assembler *assembler, const ZydisDecodedInstruction *instruction,
                      const uint8_t *bytes, uint64_t address)
{
    enum {
        LITERAL = STUB_CODE_SIZE - sizeof(uint64_t)
    };
    bool is_direct = is_direct_branch(instruction);
    if (!is_direct && (instruction->raw.modrm.reg != 2 || is_based_on(instruction, ENCODED_SP)))
        return false;
    emit(assembler, (uint8_t[6]){OPCODE_INDIRECT, 0x35}, 6); /* push LITERAL(%rip) */
    set_target_in_plan(assembler, assembler->size - sizeof(int32_t), offset_of(assembler, LITERAL));
    note_step(assembler, (address - assembler->site) | STUB_STEP_PUSHED);
    if (is_direct) {
        emit_jump(assembler, relative_target(instruction, address));
    } else {
        uint8_t jump[ZYDIS_MAX_INSTRUCTION_LENGTH];
        memcpy(jump, bytes, instruction->length);
        jump[instruction->raw.modrm.offset] += MODRM_CALL_TO_JUMP;
        copy(assembler, instruction, jump, address);
    }
    uint64_t return_address = address + instruction->length;
    memcpy(assembler->patch->stub.code + LITERAL, &return_address, sizeof return_address);
    add_fixup(assembler, offset_of(assembler, LITERAL), FIXUP_ABSOLUTE);
    return assembler->size <= LITERAL;
}

static bool move_branch(struct assembler *assembler, const ZydisDecodedInstruction *instruction,
                        uint64_t address)
{
    uint64_t target = relative_target(instruction, address);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_JMP) {
        emit_jump(assembler, target);
        return true;
    }
    /* Conditions are 70+cc, or 0F 80+cc. The likes of jrcxz have no long form. */
    uint8_t family = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F ? 0x80 : 0x70;
    if ((instruction->opcode & 0xf0) != family)
        return false;
    emit(assembler, (uint8_t[6]){0x0f, 0x80 | (instruction->opcode & 0x0f)}, 6);
    set_target_in_module(assembler, assembler->size - sizeof(int32_t), target);
    return true;
}

static bool move(struct assembler *assembler, const ZydisDecodedInstruction *instruction,
                 const uint8_t *bytes, uint64_t address)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
        return true;
    case ZYDIS_MNEMONIC_CALL:
        return move_call(assembler, instruction, bytes, address);
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_SYSCALL: /* a thread may sleep here, where no unwinder knows its way */
        return false;
    default:
        if (is_direct_branch(instruction))
            return move_branch(assembler, instruction, address);
        copy(assembler, instruction, bytes, address);
        return true;
    }
}

static bool is_spare(const struct module_code *code, uint64_t start, uint64_t end)
{
    for (uint64_t address = start; address < end; address++) {
        if ((module_code_marks(code, address) & (CODE_SPARE | CODE_TARGET)) != CODE_SPARE)
            return false;
    }
    return true;
}

/* Writes the stub for a patch of `size` bytes at `site`. */
static enum refusal make_stub(const struct module_code *code,
                              const struct native_function *function, uint64_t site, size_t size,
                              struct assembler *assembler)
{
    ZydisDecoder decoder;
    decoder_init(&decoder);
    emit(assembler, (uint8_t[6]){OPCODE_INDIRECT, 0x15}, 6); /* call *hook(%rip) */
    set_target_in_plan(assembler, assembler->size - sizeof(int32_t),
                       offsetof(struct patch_plan, hook));

    uint64_t address = site, end = site + size;
    bool goes_on = true;
    while (address < end && goes_on) {
        ZydisDecodedInstruction instruction;
        if (address != site && (module_code_marks(code, address) & CODE_TARGET))
            return address < function->limit ? REFUSAL_JUMP_INSIDE : REFUSAL_TOO_SHORT;
        if (!decode(&decoder, code, address, function->limit, &instruction) ||
            !move(assembler, &instruction, module_code_at(code, address), address))
            return address < function->limit ? REFUSAL_IMMOVABLE : REFUSAL_TOO_SHORT;
        /* A jump over a prefix, as to skip `lock`, lands inside an instruction. */
        for (uint64_t inner = address + 1; inner < MIN(end, address + instruction.length);
             inner++) {
            if (module_code_marks(code, inner) & CODE_TARGET)
                return REFUSAL_JUMP_INSIDE;
        }
        address += instruction.length;
        bool is_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
        if (is_call && address < end)
            return REFUSAL_JUMP_INSIDE; /* its return */
        goes_on = falls_through(&instruction) && !is_call;
        if (goes_on)
            note_step(assembler, address - site);
    }
    if (!is_spare(code, address, end))
        return address < function->address + function->size ? REFUSAL_JUMP_INSIDE
                                                            : REFUSAL_TOO_SHORT;
    if (goes_on)
        emit_jump(assembler, address);
    return assembler->overflowed ? REFUSAL_IMMOVABLE : REFUSAL_NONE;
}

/* Padding for a near jump that a short one at `site` can reach, or 0. */
static uint64_t find_island(const struct module_code *code, uint64_t site)
{
    uint64_t next = site + SHORT_JUMP_SIZE;
    for (int distance = INT8_MIN; distance <= INT8_MAX; distance++) {
        uint64_t island = next + (uint64_t)(int64_t)distance;
        if ((island >= next || island + NEAR_JUMP_SIZE <= site) &&
            is_spare(code, island, island + NEAR_JUMP_SIZE))
            return island;
    }
    return 0;
}

static uint8_t *add_site(struct module_code *code, struct patch *patch, uint64_t address,
                         size_t size)
{
    struct patch_site *site = &patch->sites[patch->site_count++];
    *site = (struct patch_site){.address = address, .size = (uint8_t)size};
    memcpy(site->before, module_code_at(code, address), size);
    for (size_t i = 0; i < size; i++)
        code->marks[address - code->start + i] &= ~CODE_SPARE;
    return site->after;
}

static enum refusal try_site(struct module_code *code, const struct native_function *function,
                             uint64_t site, uint64_t island, uint32_t stub_offset,
                             struct patch *patch)
{
    *patch = (struct patch){
        .stub = {.magic = STUB_MAGIC, .origin = (int32_t)((uint32_t)site - stub_offset)},
        .jump_offset = 1,
        .loops = (module_code_marks(code, site) | module_code_marks(code, function->address)) &
                 CODE_LOOP,
    };
    struct assembler assembler = {.patch = patch, .site = site, .stub_offset = stub_offset};
    add_fixup(&assembler, stub_offset + offsetof(struct stub_block, origin), FIXUP_RELATIVE);
    enum refusal refusal =
        make_stub(code, function, site, island ? SHORT_JUMP_SIZE : NEAR_JUMP_SIZE, &assembler);
    if (refusal)
        return refusal;

    uint64_t from = island ? island : site;
    uint32_t distance = offset_of(&assembler, 0) - (uint32_t)(from + NEAR_JUMP_SIZE);
    uint8_t *jump = add_site(code, patch, from, NEAR_JUMP_SIZE);
    jump[0] = OPCODE_JUMP;
    memcpy(jump + patch->jump_offset, &distance, sizeof distance);
    if (island) {
        jump = add_site(code, patch, site, SHORT_JUMP_SIZE);
        jump[0] = OPCODE_SHORT_JUMP;
        jump[1] = (uint8_t)(island - (site + SHORT_JUMP_SIZE));
    }
    return REFUSAL_NONE;
}

const bool arch_patches_any_code = true;

enum refusal arch_make_patch(struct module_code *code, const struct native_function *function,
                             uint32_t stub_offset, bool borrowing, struct patch *patch)
{
    /* An endbr64 stays in place if there is room after it. */
    const uint64_t sites[] = {after_endbr(code, function), function->address};
    enum refusal refusal = REFUSAL_NONE;
    for (size_t i = sites[0] == sites[1]; i < ARRAY_SIZE(sites); i++) {
        refusal = try_site(code, function, sites[i], 0, stub_offset, patch);
        if (!refusal)
            return REFUSAL_NONE;
        uint64_t island = borrowing ? find_island(code, sites[i]) : 0;
        if (island && !try_site(code, function, sites[i], island, stub_offset, patch))
            return REFUSAL_NONE;
    }
    return refusal;
}

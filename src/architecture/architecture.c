#include "architecture/architecture.h"

#include "abi/machine.h"
#include "architecture/prologue.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define KEEP_ALL "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer"
#define RUST_KEEP "-C force-frame-pointers=yes"

enum {
    SIGINFO_SIZE = 128,
};

/*
 * The frame layouts are those of each architecture's ABI or, on ARM, of each compiler. The rest is
 * from Linux: struct elf_prstatus, struct rt_sigframe and the table of system calls.
 */
static const struct architecture architectures[] = {
    {
        .name = "x86-64",
        .elf_machine = EM_X86_64,
        .word_size = 8,
        .code_mask = UINT64_MAX,
        .sp = 7,
        .return_address = 16,
        .entry_cfa = 8,
        .call_size = 8,
        .layouts = {{"rbp", .pointer = 6, .link = 0, .return_address = 8, .caller_sp = 16}},
        .c_flags = KEEP_ALL,
        .rust_flags = RUST_KEEP,
        .registers = {.size = 27,
                      .pc = 16,
                      .count = 16,
                      .places =
                          (const uint8_t[]){10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0}},
        .system_call = {{{2, 0xffff, 0x050f}}, .number = 15, .result = 10, {14, 13}, .futex = 202},
    },
    {
        .name = "AArch64",
        .elf_machine = EM_AARCH64,
        .word_size = 8,
        .code_mask = (UINT64_C(1) << 48) - 1, /* above that is pointer authentication */
        .sp = 31,
        .return_address = 30,
        .layouts = {{"x29", .pointer = 29, .link = 0, .return_address = 8, .caller_sp = 16}},
        .sets_link = {4, 0xff8003ff, 0x910003fd}, /* add x29, sp, #N */
        .c_flags = KEEP_ALL,
        .rust_flags = RUST_KEEP,
        .registers = {.size = 34, .pc = 32, .count = 32},
        /* mov x8, #139; svc 0 */
        .signal_returns = {{{8, UINT64_MAX, 0xd4000001d2801168}, SIGINFO_SIZE + 184}},
        .system_call =
            {{{4, UINT32_MAX, 0xd4000001}}, .number = 8, .result = 0, {0, 1}, .futex = 98},
    },
    {
        .name = "ARM",
        .elf_machine = EM_ARM,
        .word_size = 4,
        .code_mask = UINT32_MAX - 1,
        .sp = 13,
        .return_address = 14,
        /* gcc's Thumb code points r7 below its locals, so at no fixed distance from the link. */
        .layouts = {{"r11, as gcc", .pointer = 11, .link = -4, .return_address = 0, .caller_sp = 4},
                    {"r11, as clang", .pointer = 11, .link = 0, .return_address = 4,
                     .caller_sp = 8},
                    {"r7, as clang", .pointer = 7, .link = 0, .return_address = 4, .caller_sp = 8,
                     .is_thumb = true}},
        .c_flags = "-fno-omit-frame-pointer -marm",
        .rust_flags = RUST_KEEP " -C target-feature=-thumb-mode",
        .registers = {.size = 18, .pc = 15, .count = 16, .status = 16},
        .system_call = {{{4, UINT32_MAX, 0xef000000}, {2, 0xffff, 0xdf00}},
                        .number = 7,
                        .result = 0,
                        {0, 1},
                        .first_argument_copy = 17,
                        .futex = 240},
        /* mov r7, #1; svc 0, in ARM and in Thumb */
        .thread_exits = {{8, UINT64_MAX, 0xef000000e3a07001}, {6, 0xffffffffffff, 0xdf000701f04f}},
        .read_prologue = arm_read_prologue,
        .ends_in_call = arm_ends_in_call,
    },
    {
        .name = "s390x",
        .elf_machine = EM_S390,
        .word_size = 8,
        .is_big_endian = true,
        .code_mask = UINT64_MAX,
        .sp = 15,
        .return_address = 14,
        .entry_cfa = 160,
        .layouts = {{"back chain", .pointer = 15, .return_address = 112, .is_back_chain = true}},
        .sets_link = {6, 0xff0fffffffff, 0xe300f0000024}, /* stg %rN, 0(%r15) */
        .c_flags = "-mbackchain",
        .rust_flags = "-C target-feature=+backchain",
        .registers = {.size = 27, .pc = 1, .first = 2, .count = 16},
        /* svc 173, and svc 119 for a handler without SA_SIGINFO */
        .signal_returns = {{{2, 0xffff, 0x0aad}, 168 + SIGINFO_SIZE + 40},
                           {{2, 0xffff, 0x0a77}, 176}},
        .system_call = {{{2, 0xff00, 0x0a00}},
                        .number = 3,
                        .result = 4,
                        {4, 5},
                        .first_argument_copy = 26,
                        .futex = 238},
    },
    {
        .name = "ppc64le",
        .elf_machine = EM_PPC64,
        .word_size = 8,
        .code_mask = UINT64_MAX,
        .sp = 1,
        .return_address = SLOT_LINK,
        .layouts = {{"back chain", .pointer = 1, .return_address = 16, .is_back_chain = true}},
        .always_keeps = true,
        .c_flags = "",
        .rust_flags = "",
        .registers = {.size = 48, .pc = 32, .count = 32, .link = 36},
        /* addi r1, r1, 128; li r0, 172. qemu leaves the first out, and goes on with sc. */
        .signal_returns = {{{8, UINT64_MAX, 0x380000ac38210080}, 128 + 232},
                           {{8, UINT64_MAX, 0x44000002380000ac}, 144 + 232}},
        .system_call = {{{4, UINT32_MAX, 0x44000002}, {4, UINT32_MAX, 0x44000001}}, /* sc, scv */
                        .number = 0,
                        .result = 3,
                        {3, 4},
                        .first_argument_copy = 34,
                        .futex = 221},
    },
    {
        .name = "riscv64",
        .elf_machine = EM_RISCV,
        .word_size = 8,
        .code_mask = UINT64_MAX,
        .sp = 2,
        .return_address = 1,
        .layouts = {{"s0", .pointer = 8, .link = -16, .return_address = -8, .caller_sp = 0}},
        .c_flags = "-fno-omit-frame-pointer",
        .rust_flags = RUST_KEEP,
        .registers = {.size = 32, .pc = 0, .count = 32},
        /* li a7, 139; ecall */
        .signal_returns = {{{8, UINT64_MAX, 0x0000007308b00893}, SIGINFO_SIZE + 176}},
        .system_call = {{{4, UINT32_MAX, 0x73}}, .number = 17, .result = 10, {10, 11}, .futex = 98},
        .read_prologue = riscv_read_prologue,
        .ends_in_call = riscv_ends_in_call,
    },
};

const struct architecture *architecture_of(const GElf_Ehdr *header)
{
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
        const struct architecture *each = &architectures[i];
        if (header->e_machine == each->elf_machine &&
            header->e_ident[EI_CLASS] == (each->word_size == 8 ? ELFCLASS64 : ELFCLASS32) &&
            header->e_ident[EI_DATA] == (each->is_big_endian ? ELFDATA2MSB : ELFDATA2LSB))
            return each;
    }
    return NULL;
}

struct error *architecture_require(const GElf_Ehdr *header, const char *path,
                                   const struct architecture **arch)
{
    *arch = architecture_of(header);
    if (*arch)
        return NULL;
    cleanup(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(architectures); i++) {
        const char *before = i == 0 ? "" : i + 1 < ARRAY_SIZE(architectures) ? ", " : " and ";
        buffer_printf(&names, "%s%s", before, architectures[i].name);
    }
    return error_cure(error_new("%s is for an unknown kind of processor (ELF machine %u, %d-bit)",
                                path, header->e_machine,
                                header->e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32),
                      "pyweft reads %s", buffer_str(&names).data);
}

const struct architecture *architecture_host(void)
{
    return architecture_of(&(GElf_Ehdr){
        .e_ident = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB}, .e_machine = ELF_MACHINE});
}

uint64_t architecture_register(const struct architecture *arch, struct cursor set, size_t position)
{
    cursor_take(&set, position * arch->word_size);
    return architecture_word(arch, &set);
}

struct frame_state architecture_read_registers(const struct architecture *arch, struct cursor set)
{
    const struct register_set *layout = &arch->registers;
    struct frame_state state = {
        .pc = architecture_register(arch, set, layout->pc) & arch->code_mask,
        .is_thumb =
            layout->status && (architecture_register(arch, set, layout->status) & ARM_THUMB_STATE),
        .is_interrupted = true,
    };
    for (unsigned slot = 0; slot < layout->count; slot++) {
        size_t position = layout->places ? layout->places[slot] : layout->first + slot;
        frame_state_set(&state, slot, architecture_register(arch, set, position));
    }
    if (layout->link)
        frame_state_set(&state, SLOT_LINK, architecture_register(arch, set, layout->link));
    return state;
}

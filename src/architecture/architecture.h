/*
 * What differs among architectures, as data, so that any host can read the binaries and cores of
 * any. Live processes are of the host's kind, which abi/machine.h describes at compile time.
 */
#pragma once

#include "architecture/frame_state.h"
#include "base/cursor.h"
#include "symbols/elf_file.h"

/*
 * Where a function that keeps a frame pointer, FP, has its caller's:
 *
 *     FP' = *(FP + link)
 *     PC' = *(FP + return_address), or *(FP' + return_address) in a back chain
 *     SP' = FP + caller_sp at least, or FP' in a back chain, where FP is SP
 */
struct frame_layout {
    const char *name; /* NULL ends a list */
    uint8_t pointer;
    int16_t link, return_address, caller_sp;
    bool is_back_chain, is_thumb;
};

/* An instruction whose bits under `mask` are `value`, in the architecture's byte order. */
struct instruction {
    uint8_t size; /* 0 ends a list */
    uint64_t mask, value;
};

/* The code that a signal handler returns to, and where the kernel has then left the registers. */
struct signal_return {
    struct instruction code;
    uint16_t registers; /* from SP; they are in the order of NT_PRSTATUS */
};

/* Positions count words of the register set in NT_PRSTATUS. */
struct register_set {
    uint8_t size, pc;
    uint8_t first, count;  /* registers 0 to count - 1 are in order from `first`... */
    const uint8_t *places; /* ...unless this gives their positions */
    uint8_t link;          /* SLOT_LINK, or 0 */
    uint8_t status;        /* ARM's, which has the Thumb bit; or 0 */
};

struct call_convention {
    struct instruction instructions[3]; /* bits outside a mask may hold the number */
    uint8_t number, result, arguments[2];
    uint8_t first_argument_copy; /* where the kernel keeps one that the result replaces; or 0 */
    uint16_t futex;
};

struct frame_row;

struct architecture {
    const char *name;
    uint16_t elf_machine;
    uint8_t word_size;
    bool is_big_endian;

    uint8_t sp, return_address;
    uint8_t entry_cfa;  /* CFA - SP at a function's first instruction */
    uint8_t call_size;  /* what a call pushes */
    uint64_t code_mask; /* of a return address, what is not a signature or a mode */
    struct frame_layout layouts[4];
    /* The instruction that makes the link, where unwind tables do not show it. */
    struct instruction sets_link;
    bool always_keeps; /* the ABI demands it */
    const char *c_flags, *rust_flags;

    struct register_set registers;
    struct signal_return signal_returns[3];
    struct call_convention system_call;
    /* What follows the call of a thread's function, where no table says that it has no caller. */
    struct instruction thread_exits[3];

    /* Where C has no unwind tables by default: see prologue.h. Otherwise NULL. */
    bool (*read_prologue)(struct cursor code, bool is_thumb, struct frame_row *row);
    bool (*ends_in_call)(const uint8_t code[4], bool is_thumb);
};

/* NULL if pyweft does not know it. */
const struct architecture *architecture_of(const GElf_Ehdr *header);

/* The same, or an error that names the file and the architectures that are known. */
struct error *architecture_require(const GElf_Ehdr *header, const char *path,
                                   const struct architecture **arch) must_check;

const struct architecture *architecture_host(void);

/* An integer of up to 8 bytes, in the architecture's byte order. */
static inline uint64_t architecture_take(const struct architecture *arch, struct cursor *cursor,
                                         size_t size)
{
    uint64_t value = cursor_le(cursor, size);
    return arch->is_big_endian && size ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline uint64_t architecture_word(const struct architecture *arch, struct cursor *cursor)
{
    return architecture_take(arch, cursor, arch->word_size);
}

/* Whether `code` starts with the instruction. */
static inline bool architecture_matches(const struct architecture *arch, struct cursor code,
                                        const struct instruction *instruction)
{
    uint64_t bits = architecture_take(arch, &code, instruction->size);
    return !code.failed && (bits & instruction->mask) == instruction->value;
}

/* One word of a register set; 0 if it is too short. */
uint64_t architecture_register(const struct architecture *arch, struct cursor set, size_t position);

struct frame_state architecture_read_registers(const struct architecture *arch, struct cursor set);

/* What unwinding needs to know of the architecture beyond its registers. See arch/. */
#pragma once

#include "abi/machine.h"
#include "base/vector.h"
#include "symbols/elf_file.h"

/* Those that a function must give back to its caller unchanged. */
static const uint8_t arch_saved_registers[] = {
#ifdef __aarch64__
    19, 20, 21, 22, 23, 24, 25, 26, 27, 28, REGISTER_FP,
#else
    REGISTER_BX, REGISTER_FP, REGISTER_R12, REGISTER_R13, REGISTER_R14, REGISTER_R15,
#endif
};

enum {
    SAVED_REGISTER_COUNT = sizeof arch_saved_registers,
    SWITCH_RANGE = 128,
};

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT, /* through a register, memory or a PLT stub */
};

/* The kind of call that ends at `address`, and the target of a direct one. */
enum call_kind arch_call_before(const struct elf_file *file, uint64_t address, uint64_t *target);

bool arch_syscall_before(const struct elf_file *file, uint64_t address);

/* Whether these are the registers of a new thread, given that it has just left a system call. */
bool arch_is_new_thread(const struct registers *registers);

/* Gives a rule to code that the system supplies without one. Leaves `rule` alone elsewhere. */
struct rule;
void arch_supply_rule(const struct elf_file *file, uint64_t address, struct rule *rule);

/* How much the prologue of the function at `address` seems to reserve for locals. A guess. */
uint64_t arch_locals_size(const struct elf_file *file, uint64_t address);

/* Whether the function at `start` has pointed FP at a frame record of its own by `address`. */
bool arch_links_frame(const struct elf_file *file, uint64_t start, uint64_t address);

/* Whether the code from `start`, at most SWITCH_RANGE bytes, seems to load SP with a new stack. */
bool arch_switches_stack(const struct elf_file *file, uint64_t start, size_t size);

struct far_jump {
    uint64_t from, to;
};

typedef VECTOR(struct far_jump) far_jumps;

/* Appends what looks like a jump out of the given code. Bytes inside instructions may, too. */
void arch_far_jumps(const struct elf_file *file, uint64_t address, uint64_t size, far_jumps *jumps);

/* Predicts what a seccomp filter does to a system call, by running the filter as the kernel would.
 */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "abi/machine.h"

/*
 * A call that a library of pyweft's makes inside a target. Its arguments are typical in their
 * flags, but make it fail or do nothing, so that it can also be tried. A list ends with a zeroed
 * one.
 */
struct expected_call {
    const char *name;
    long number, arguments[6];
};

#define EXPECTED_CALL(name, ...)                                                                   \
    {                                                                                              \
#name, SYS_##name,                                                                         \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static inline uint32_t seccomp_compute(unsigned operation, uint32_t a, uint32_t b)
{
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? a / b : 0;
    case BPF_OR:
        return a | b;
    case BPF_AND:
        return a & b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << (b & 31);
    case BPF_RSH:
        return a >> (b & 31);
    default:
        return -a;
    }
}

/* Returns a SECCOMP_RET_ value. A program that the kernel would refuse may give any, but is safe.
 */
static inline uint32_t seccomp_run(const struct sock_filter *program, size_t length, long number,
                                   const long arguments[6])
{
    union {
        struct seccomp_data call;
        uint32_t words[sizeof(struct seccomp_data) / 4];
    } data;
    data.call.nr = (int)number;
    data.call.arch = ELF_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    data.call.instruction_pointer = 0;
    for (size_t i = 0; i < 6; i++)
        data.call.args[i] = (uint64_t)arguments[i];
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (size_t pc = 0; pc < length; pc++) {
        unsigned code = program[pc].code, mode = BPF_MODE(code), operation = BPF_OP(code);
        uint32_t k = program[pc].k, operand = BPF_SRC(code) == BPF_X ? x : k;
        uint32_t loaded = mode == BPF_ABS   ? data.words[k % sizeof data / 4]
                          : mode == BPF_MEM ? memory[k % BPF_MEMWORDS]
                          : mode == BPF_LEN ? (uint32_t)sizeof data
                                            : k;
        bool is_taken = operation == BPF_JEQ   ? a == operand
                        : operation == BPF_JGT ? a > operand
                        : operation == BPF_JGE ? a >= operand
                                               : (a & operand) != 0;
        switch (BPF_CLASS(code)) {
        case BPF_LD:
            a = loaded;
            break;
        case BPF_LDX:
            x = loaded;
            break;
        case BPF_ST:
        case BPF_STX:
            memory[k % BPF_MEMWORDS] = BPF_CLASS(code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (operation == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            a = seccomp_compute(operation, a, operand);
            break;
        case BPF_JMP:
            pc += operation == BPF_JA ? k : is_taken ? program[pc].jt : program[pc].jf;
            break;
        case BPF_RET:
            return BPF_RVAL(code) == BPF_A ? a : k;
        default: /* a move between the two registers */
            a = x = BPF_MISCOP(code) == BPF_TAX ? a : x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

/* Whether the call would kill the program, signal it, or be reported to its supervisor. */
static inline bool seccomp_forbids(const struct sock_filter *program, size_t length, long number,
                                   const long arguments[6])
{
    uint32_t action = seccomp_run(program, length, number, arguments) & SECCOMP_RET_ACTION_FULL;
    return action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG && action != SECCOMP_RET_ERRNO;
}

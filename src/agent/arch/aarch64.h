/* See agent/arch.h. */
#pragma once

#include <stdint.h>

static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
}

/* In aarch64_vectors.S, like the agent's own memcpy. */
void agent_copy(void *to, const void *from, uint64_t size);

static inline __attribute__((always_inline)) uintptr_t agent_stack_pointer(void)
{
    uintptr_t pointer;
    __asm__("mov %0, sp" : "=r"(pointer));
    return pointer;
}

/* In aarch64_vectors.S: v0 to v31, then FPSR and FPCR. */
struct vector_state {
    _Alignas(16) uint64_t registers[32][2];
    uint64_t status, control;
};

void agent_save_vectors(struct vector_state *state);
void agent_load_vectors(const struct vector_state *state);

/*
 * The agent's way to the kernel. It goes past libc, because the program may have replaced libc's
 * functions, as sanitizers and libfaketime do, and because errno has to stay as it is.
 */
#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>

#include "agent/sandbox.h"

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

#define KERNEL_CALL_(number, a, b, c, d, e, f, ...)                                                \
    agent_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* As in kernel_call(munmap, address, size). Fails with -errno. */
#define kernel_call(name, ...) KERNEL_CALL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* A thread's three CPU clocks. The first two advance by whole ticks. */
enum cpu_clock {
    CPU_TICKS,
    CPU_USER_TICKS,
    CPU_EXACT,
};

/* `tid` is a thread of this process, or 0 for the caller. */
static inline clockid_t cpu_clock_id(pid_t tid, enum cpu_clock clock)
{
    enum {
        OF_A_THREAD = 4
    };
    return (clockid_t)(~(uint32_t)tid << 3 | OF_A_THREAD | clock);
}

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

/* The vDSO's own function, which tells the time with no system call; or NULL. */
extern int (*vdso_clock_gettime)(clockid_t clock, struct timespec *time);

/* 0 if there is no such clock, as when its thread has gone. */
static inline uint64_t kernel_clock(clockid_t clock)
{
    struct timespec time = {0};
    __auto_type quick = __atomic_load_n(&vdso_clock_gettime, __ATOMIC_RELAXED);
    if (clock == CLOCK_MONOTONIC && quick && !sandbox_is_active) /* it may fall back on the call */
        quick(clock, &time);
    else
        kernel_call(clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t cpu_clock_read(pid_t tid, enum cpu_clock clock)
{
    return kernel_clock(cpu_clock_id(tid, clock));
}

static inline void kernel_sleep(uint64_t ns)
{
    uint32_t word = 0;
    struct timespec time = timespec_of(ns);
    kernel_call(futex, &word, FUTEX_WAIT, 0, &time);
}

/* The finalizer of SplitMix64, which makes random bits of a counter or a clock. */
static inline uint64_t random_mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Zeroed pages, or NULL. */
static inline void *pages_map(size_t size)
{
    long address = kernel_call(mmap, 0, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    return address < 0 ? NULL : (void *)address;
}

/* Returns the mask that it replaces. Bit 0 is signal 1. */
static inline uint64_t signals_mask(int how, uint64_t set)
{
    uint64_t before = 0;
    kernel_call(rt_sigprocmask, how, &set, &before, sizeof set);
    return before;
}

/* In place of libc's memcpy. Most copies are a few words, and the rest a few pages. */
static inline void bytes_copy(void *to, const void *from, size_t size)
{
    enum {
        STEP = 16,
        LONG_COPY = 1024,
    };
    char *out = to;
    const char *in = from;
    if (size >= LONG_COPY) {
        agent_copy(to, from, size);
    } else if (size >= STEP) {
        for (size_t at = 0; at < size - STEP; at += STEP)
            __builtin_memcpy(out + at, in + at, STEP);
        __builtin_memcpy(out + size - STEP, in + size - STEP, STEP);
    } else if (size >= STEP / 2) {
        __builtin_memcpy(out, in, STEP / 2);
        __builtin_memcpy(out + size - STEP / 2, in + size - STEP / 2, STEP / 2);
    } else {
        while (size--)
            *out++ = *in++;
    }
}

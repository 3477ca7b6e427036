/* The state of a thread's CPU, and the part of its stack that is worth copying. */
#pragma once

#include "abi/types.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "abi/arch/x86_64.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#include "abi/arch/aarch64.h"
#else
#error "pyweft runs on x86-64 and AArch64 only"
#endif

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint64_t thread_pointer; /* the pthread_t, whatever the register of that name holds */
    uint64_t known;          /* a bit for each of `value` */
};

#define REGISTER_BIT(number) (UINT64_C(1) << (number))
#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)

enum {
    STACK_COPY_LIMIT = 8 << 20, /* the usual size of a whole stack */
    STACK_GUESS_SIZE = 128 << 10,
    /* The kernel keeps other mappings at least this far from the top of the main stack. */
    MAIN_STACK_GAP = 128 << 20,
};

struct stack_range {
    uint64_t start, size;
};

/*
 * The main thread's stack ends at `main_top`. glibc and musl put every other thread's control
 * block right above its stack. A thread whose SP is near neither is on a signal stack or a
 * coroutine's, of unknown size: take a guess at that, and the outer part of its own stack too,
 * where a signal frame leads.
 *
 * A first thread with its SP below its control block was forked from another thread, and has that
 * one's stack; or else it is on a signal stack that happens to lie there.
 */
abi_inline void stack_ranges(uint64_t sp, uint64_t thread_pointer, uint64_t main_top, bool is_first,
                             struct stack_range ranges[2])
{
    uint64_t start = sp - STACK_RED_ZONE, outer_size = 0;
    main_top += sizeof(uint64_t);
    ranges[0].start = start;
    if (main_top - sp < MAIN_STACK_GAP) {
        ranges[0].size = main_top - start < STACK_COPY_LIMIT ? main_top - start : STACK_COPY_LIMIT;
    } else if (thread_pointer - sp < STACK_COPY_LIMIT) {
        ranges[0].size = thread_pointer - start;
        outer_size = is_first ? STACK_GUESS_SIZE / 4 : 0;
    } else {
        ranges[0].size = outer_size = STACK_GUESS_SIZE;
    }
    uint64_t outer_top = is_first ? main_top : thread_pointer;
    ranges[1].size = outer_top > outer_size ? outer_size : 0;
    ranges[1].start = outer_top - ranges[1].size;
}

/* The system calls of the architecture that pyweft runs on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SYSCALL_ARGUMENT_COUNT = 6
};
extern const uint8_t arch_syscall_arguments[SYSCALL_ARGUMENT_COUNT]; /* their registers */

/* Whether a system call does little but wait. */
bool arch_call_waits(long number);

bool arch_call_selects(long number);

/* NULL unless it is one that may block. */
const char *arch_call_name(long number);

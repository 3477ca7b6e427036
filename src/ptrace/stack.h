/* Writing to the stack of a stopped thread. Unlike process_vm_writev, this can make it grow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/types.h>

/* `size` is a whole number of words. */
static inline bool stack_write(pid_t tid, uint64_t address, const void *data, size_t size)
{
    for (size_t offset = 0; offset < size; offset += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)data + offset, sizeof word);
        if (ptrace(PTRACE_POKEDATA, tid, address + offset, word) < 0)
            return false;
    }
    return true;
}

/* `pyweft heap`: reads a process, a core or a snapshot, and prints to standard output. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct heap_request {
    uint32_t pid; /* or 0, and then one of the next two is set */
    const char *core, *snapshot;
    const char *sysroot, *output, *base, *why, *capture; /* each may be NULL */
    uint32_t limit;                                      /* of each table's rows; 0 shows all */
    uint64_t max_memory;                                 /* 0 for what the machine can spare */
    bool json, objects, full_keys;
};

struct error *heap_print(const struct heap_request *request) must_check;

/* What --memory and --memory-interval ask for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum memory_choice {
    MEMORY_OFF,
    MEMORY_RESIDENT, /* page faults alone */
    MEMORY_ALL,      /* allocations too */
};

struct memory_interval {
    bool is_given;  /* or else it adapts */
    uint64_t bytes; /* the mean between sampled allocations; 0 takes every one */
};

/* The sample types of Go's heap profiles, in its order. pprof and Pyroscope know them by name. */
#pragma once

#include "analysis/view_options.h"

#define HEAP_PERIOD_TYPE "space" /* in bytes */

enum {
    HEAP_TYPE_COUNT = 4
};

static const struct heap_type {
    const char *name, *unit;
    enum memory_mode mode;
    bool counts_objects;
} heap_types[HEAP_TYPE_COUNT] = {
    {"alloc_objects", "count", MEMORY_ALLOCATED, true},
    {"alloc_space", "bytes", MEMORY_ALLOCATED, false},
    {"inuse_objects", "count", MEMORY_LIVE, true},
    {"inuse_space", "bytes", MEMORY_LIVE, false},
};

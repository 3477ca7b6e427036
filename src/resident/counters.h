/*
 * Keeps each process's resident size, and its cgroup's use and limit, as the counters of
 * capture/memory.h. It reads /proc and /sys, so it needs nothing in the target. The processes are
 * those that a sampler follows.
 */
#pragma once

#include "process/registry.h"
#include "process/source.h"

/*
 * A frugal one reads once a second, however fast memory changes. `last_peak`, unless NULL, is read
 * at the end: the kernel's figure for the largest of the processes, or 0. If there was only one,
 * that makes up for growth after its last reading.
 */
struct source *memory_counters_create(struct registry *registry, bool is_frugal,
                                      const uint64_t *last_peak);

/* Finds the processes of --cgroup and --all, at the start and for as long as the recording lasts.
 */
#pragma once

#include "process/registry.h"
#include "process/source.h"

/* Called once for each process that no recorded one has started. */
typedef void discovery_taker(void *context, pid_t pid);

/*
 * `cgroup` is a directory, or a path as in /proc/PID/cgroup; groups below it count too, and it may
 * go and come back. NULL stands for every Python process that may be read. The first turn looks.
 */
struct error *discovery_create(struct registry *registry, const char *cgroup, discovery_taker *take,
                               void *context, struct source **source) must_check;

/* Whether the process has mapped a file that is named like an interpreter or its library. */
bool maps_python(pid_t pid);

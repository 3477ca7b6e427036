/* Choosing processes by their cgroup. */
#pragma once

#include <stdbool.h>

/*
 * Whether `path` is the group that `pattern` names, or one below it. The pattern is a glob for a
 * path as /proc/PID/cgroup shows it, for its directory under /sys/fs/cgroup, or for the last parts
 * of the path, such as "shop.service".
 */
bool cgroup_matches(const char *pattern, const char *path);

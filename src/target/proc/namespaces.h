/* Reaching into the namespaces of a process, such as one in a container. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Identifies the process's namespace of a kind such as "pid" or "net". 0 if it is pyweft's own. */
uint64_t namespace_if_foreign(pid_t pid, const char *kind);

/* An AF_UNIX socket whose abstract names are those that `pid` sees. -1 with errno set if not. */
int namespace_unix_socket(pid_t pid, int type);

/* What pyweft calls a process that has this id in that PID namespace. 0 if it has gone. */
pid_t namespace_outer_pid(uint64_t pid_namespace, pid_t inner_pid);

/* The same for a thread of `pid`. */
pid_t namespace_outer_tid(pid_t pid, pid_t inner_tid);

/* What a thread's open file is. That decides what a stop does to a call on it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Gets a SOL_SOCKET option. False if it is no socket, or before Linux 5.6. */
bool descriptor_socket_option(pid_t tid, int fd, int option, void *value, size_t size);

/* Whether it is a device such as /dev/urandom or /dev/zero, which fills every buffer. */
bool descriptor_is_endless(pid_t tid, int fd);

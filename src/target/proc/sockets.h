/*
 * The addresses of another process's sockets. They are asked of a copy of the descriptor. Where
 * none may be made, as under a container's usual seccomp filter, TCP sockets are looked up in
 * /proc.
 */
#pragma once

#include <sys/types.h>

#include "abi/descriptor.h"
#include "base/map.h"

/* For one process. Start with its pid. */
struct socket_reader {
    pid_t pid;
    bool is_checked, may_copy;
    struct map listed; /* inode -> struct descriptor, as /proc had it */
    uint64_t paid_until_ns;
};

void socket_reader_deinit(struct socket_reader *reader);

/* Adds what can be learnt to a descriptor that has its inode. `tid` is any live thread. */
void socket_describe(struct socket_reader *reader, pid_t tid, int fd, struct descriptor *socket);

/* The earliest time that a described TCP connection shows any trace of; or 0. */
uint64_t connection_known_since_ns(const struct socket_reader *reader, int fd,
                                   const struct descriptor *socket);

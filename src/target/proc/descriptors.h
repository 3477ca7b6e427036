/* What a blocked thread's descriptors stand for, read from outside. */
#pragma once

#include "target/proc/blocked_call.h"
#include "target/proc/sockets.h"

/*
 * Those that the call waits on. False if it has none, or they cannot all be read. The answer holds
 * only if the thread is then found to have stayed in the call.
 */
bool descriptors_read(struct socket_reader *sockets, pid_t tid, const struct blocked_call *call,
                      struct descriptors *descriptors);

/* The earliest time that all those which were read for the call show a trace of; or 0. */
uint64_t descriptors_known_since_ns(const struct socket_reader *sockets, pid_t tid,
                                    const struct blocked_call *call,
                                    const struct descriptors *descriptors);

/* One of a process, by its number. `tid` is any live thread. */
bool descriptor_read(struct socket_reader *sockets, pid_t tid, int fd,
                     struct descriptor *descriptor);

/* The number of the first descriptor that the call waits on, or -1. */
int blocked_call_first_fd(pid_t tid, const struct blocked_call *call);

enum descriptor_use blocked_call_use(const struct blocked_call *call);

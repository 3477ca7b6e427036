/* Passes a finished capture to another process, with the files that its modules are named from. */
#pragma once

#include "naming/job.h"
#include "target/module.h"

/*
 * `socket` is of type SOCK_SEQPACKET. `next_fd` is the capture that begins now, or -1 after the
 * last. Only the last waits for room: the others fail with EAGAIN if the other side is far behind.
 */
struct error *handover_send(int socket, int capture_fd, int next_fd, struct module_table *modules)
    must_check;

struct handover {
    VECTOR(int) fds;
    int capture_fd, next_fd;
    bool is_last; /* so there is no next */
    struct buffer manifest;
};

/* Waits for the next one. False at the end. `handover` needs handover_deinit either way. */
bool handover_receive(int socket, struct handover *handover);
void handover_deinit(struct handover *handover);

/* A `find_held` for the naming pass, whose context is a handover. */
void handover_find_held(void *context, module_id module, held_files *files);

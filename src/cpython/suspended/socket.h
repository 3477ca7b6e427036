/*
 * The socket that a suspended task or greenlet waits for. Its event loop waits for all of them at
 * once, so only the frames can tell: those of libraries that suspend for nothing but one socket.
 */
#pragma once

#include "cpython/suspended/reader.h"

enum {
    SOCKET_FRAME_COUNT = 2
};

struct code_name {
    struct str file, function;
};

/*
 * Its descriptor, or -1. `names` are of the reader's frames, innermost first. The descriptor stands
 * for that socket only for as long as the reader's recheck holds.
 */
int suspended_socket(struct suspended_reader *reader,
                     const struct code_name names[SOCKET_FRAME_COUNT]);

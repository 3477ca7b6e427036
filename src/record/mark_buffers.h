/*
 * Memory that pyweft shares with a sender of marks, so that a message costs it no system call.
 *
 * pyweft passes the descriptor of each buffer over the sender's socket, and keeps one in reserve.
 * The sender appends messages from offset 8 on, and then stores the offset of their end in the
 * first 8 bytes. When one does not fit, it stores the buffer's size there and takes the next. No
 * buffer is used twice, so neither side waits for the other. A sender that has taken a buffer sends
 * nothing more that matters over the socket: if it has no buffer left, it drops messages.
 */
#pragma once

#include "base/cursor.h"

enum {
    MARK_BUFFER_COUNT = 2
};

/* A zeroed one has none. */
struct mark_buffers {
    const uint8_t *memory[MARK_BUFFER_COUNT]; /* the oldest first, and then NULL */
    size_t taken;                             /* bytes of messages, from the oldest */
    size_t trimmed;                           /* as much as was taken at the last trim */
};

void mark_buffers_deinit(struct mark_buffers *buffers);

/* Passes as many as are missing. If that fails, the sender does without. */
void mark_buffers_supply(struct mark_buffers *buffers, int socket);

/* What is published in the oldest and not yet taken. The sender can still change those bytes. */
struct cursor mark_buffers_peek(const struct mark_buffers *buffers);

/* Takes that many bytes. True if that has finished the oldest, which is then gone. */
bool mark_buffers_take(struct mark_buffers *buffers, size_t size);

/* Unmaps the pages that were read, or a whole buffer for each sender would stay resident here. */
void mark_buffers_trim(struct mark_buffers *buffers);

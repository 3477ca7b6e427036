/*
 * Buffered output to a descriptor. Append to `buffer`, and call stream_poll now and then. After a
 * failed write everything is dropped, so only the last flush needs a check.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Start with {.fd = ..., .name = ...}. Both stay the caller's. */
struct stream {
    int fd;
    const char *name;  /* for messages */
    int failure;       /* errno of the first failed write */
    unsigned contents; /* flags by which a producer tells its caller what it wrote */
    struct buffer buffer;
};

/* Does not flush. */
void stream_deinit(struct stream *stream);

/* Writes the buffer if it has grown large. False once a write has failed: stop producing. */
bool stream_poll(struct stream *stream);

struct error *stream_flush(struct stream *stream) must_check;

/*
 * Makes a closed pipe or a file size limit fail the write instead of killing pyweft. A child would
 * inherit that, so call it after launching any.
 */
void ignore_write_signals(void);

/* Calls ignore_write_signals. */
struct stream standard_output(void);

#include "base/files/stream.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    WRITE_SIZE = 64 << 10
};

void stream_deinit(struct stream *stream)
{
    buffer_deinit(&stream->buffer);
}

static void drain(struct stream *stream)
{
    for (size_t done = 0; done < stream->buffer.size && !stream->failure;) {
        ssize_t count = write(stream->fd, stream->buffer.data + done, stream->buffer.size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN) /* another program left the pipe or terminal non-blocking */
            poll(&(struct pollfd){.fd = stream->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            stream->failure = errno;
    }
    stream->buffer.size = 0;
}

bool stream_poll(struct stream *stream)
{
    if (stream->buffer.size >= WRITE_SIZE)
        drain(stream);
    return !stream->failure;
}

struct error *stream_flush(struct stream *stream)
{
    drain(stream);
    if (!stream->failure)
        return NULL;
    struct error *error = error_errno(stream->failure, "cannot write %s", stream->name);
    if (stream->failure == ENOSPC || stream->failure == EDQUOT)
        return error_cure(error, "free some space, or write to another disk");
    return error_cure(error, "send the output somewhere else");
}

void ignore_write_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

struct stream standard_output(void)
{
    ignore_write_signals();
    return (struct stream){.fd = STDOUT_FILENO, .name = "standard output"};
}

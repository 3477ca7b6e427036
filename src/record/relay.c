#include "record/relay.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/files/output_file.h"

enum {
    QUEUE_MEGABYTES = 64,
    READ_SIZE = 64 << 10,
};

static void receive(struct relay *relay, struct buffer *queue)
{
    ssize_t count = read(relay->source, buffer_extend(queue, READ_SIZE), READ_SIZE);
    queue->size -= READ_SIZE - (size_t)MAX(count, 0);
    if (count > 0 && queue->size > (size_t)QUEUE_MEGABYTES << 20)
        relay->failure = ENOBUFS;
    if (count == 0 || relay->failure)
        cleanup_close(&relay->source);
}

static void *run(void *argument)
{
    struct relay *relay = argument;
    cleanup(buffer_deinit) struct buffer queue = {0};
    for (size_t sent = 0; relay->source >= 0 || sent < queue.size;) {
        struct pollfd ends[] = {{relay->source, POLLIN, 0},
                                {sent < queue.size ? relay->destination : -1, POLLOUT, 0}};
        if (poll(ends, ARRAY_SIZE(ends), -1) < 0)
            continue;
        if (ends[0].revents)
            receive(relay, &queue);
        if (!ends[1].revents)
            continue;
        /* A pipe that has room has this much, so the write does not wait. */
        ssize_t count =
            write(relay->destination, queue.data + sent, MIN(queue.size - sent, PIPE_BUF));
        if (count < 0 && errno != EAGAIN && errno != EINTR) {
            relay->failure = errno;
            break;
        }
        sent += (size_t)MAX(count, 0);
        if (queue.data && sent >= queue.size / 2) {
            memmove(queue.data, queue.data + sent, queue.size -= sent);
            sent = 0;
        }
    }
    cleanup_close(&relay->source);
    return NULL;
}

struct error *relay_start(struct relay *relay, int destination)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(errno, "cannot make a pipe");
    *relay = (struct relay){.fd = ends[1], .source = ends[0], .destination = destination};
    int errnum = pthread_create(&relay->thread, NULL, run, relay);
    relay->is_running = !errnum;
    if (!errnum)
        return NULL;
    close(ends[0]);
    close(ends[1]);
    return error_errno(errnum, "cannot start a thread");
}

struct error *relay_finish(struct relay *relay, const char *path)
{
    if (!relay->is_running)
        return NULL;
    cleanup_close(&relay->fd);
    pthread_join(relay->thread, NULL);
    relay->is_running = false;
    if (relay->failure == ENOBUFS) {
        return error_cure(error_new("the reader of %s fell %d MB behind", path, QUEUE_MEGABYTES),
                          "record to a file");
    }
    return relay->failure ? output_error(relay->failure, path) : NULL;
}

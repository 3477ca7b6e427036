#include "trace/flight.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/files/file.h"
#include "trace/flight_ring.h"

/* Each batch goes over the socket after its size. The keeper answers once, at the end. */
struct flight {
    struct capture_writer *writer;
    struct flight_batch batch;
    size_t batch_limit;
    int fd;
    pid_t keeper;
};

struct answer {
    uint64_t let_go;
    int64_t errnum;
};

static bool receive(int fd, void *data, size_t size)
{
    for (ssize_t got; size; data = (char *)data + got, size -= (size_t)got) {
        if ((got = TEMP_FAILURE_RETRY(read(fd, data, size))) <= 0)
            return false;
    }
    return true;
}

/* Nobody who waits for a pipe or a socket of pyweft's to close should wait for the keeper. */
static void close_all_but(int first, int second)
{
    for (int fd = 0; fd < MAX(first, second); fd++) {
        if (fd != first && fd != second)
            close(fd);
    }
    closefrom(MAX(first, second) + 1);
}

/* Its copy of the writer adds only calls and events, whose ids pyweft has defined in the file. */
static _Noreturn void keep(int fd, uint64_t ring_size, struct capture_writer *writer)
{
    setsid();
    prctl(PR_SET_NAME, "weft-flight");
    close_all_but(fd, capture_writer_fd(writer));
    struct flight_ring *ring = flight_ring_create(ring_size);
    struct buffer batch = {0};
    for (size_t size;
         receive(fd, &size, sizeof size) && receive(fd, buffer_extend(&batch, size), size);
         batch.size = 0)
        flight_ring_add(ring, buffer_str(&batch));

    struct answer answer = {flight_ring_write(ring, writer), 0};
    struct error *error = capture_writer_flush(writer, clock_now());
    answer.errnum = !error ? 0 : error->errnum ? error->errnum : EIO;
    file_write_all(fd, &answer, sizeof answer);
    _exit(0);
}

struct error *flight_create(uint64_t size, struct capture_writer *writer, struct flight **result)
{
    struct flight *flight = *result = xcalloc(1, sizeof *flight);
    *flight = (struct flight){writer, .batch_limit = flight_batch_limit(size), .fd = -1};
    trace_item_define_names(writer);
    TRY(capture_writer_flush(writer, clock_now()));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot make a socket for the flight recorder");
    flight->fd = ends[0];
    auto_close int its_end = ends[1];
    if (!(flight->keeper = fork()))
        keep(its_end, size, writer);
    return flight->keeper < 0 ? error_errno(errno, "cannot start the flight recorder") : NULL;
}

void flight_destroy(struct flight *flight)
{
    if (!flight)
        return;
    cleanup_close(&flight->fd);
    if (flight->keeper > 0)
        waitpid(flight->keeper, NULL, 0);
    buffer_deinit(&flight->batch.bytes);
    free(flight);
}

/* If the keeper has gone, flight_finish says so. */
void flight_flush(struct flight *flight)
{
    struct buffer *bytes = &flight->batch.bytes;
    if (!bytes->size)
        return;
    capture_write_definitions(flight->writer);
    if (file_write_all(flight->fd, &bytes->size, sizeof bytes->size))
        file_write_all(flight->fd, bytes->data, bytes->size);
    bytes->size = 0;
}

void flight_add(struct flight *flight, thread_id thread, const struct trace_item *item)
{
    flight_batch_add(&flight->batch, thread, item);
    if (flight->batch.bytes.size >= flight->batch_limit)
        flight_flush(flight);
}

void flight_end_thread(struct flight *flight, thread_id thread, uint64_t time_ns)
{
    flight_batch_end_thread(&flight->batch, thread, time_ns);
}

struct error *flight_finish(struct flight *flight, uint64_t *let_go)
{
    struct answer answer;
    flight_flush(flight);
    shutdown(flight->fd, SHUT_WR);
    if (!receive(flight->fd, &answer, sizeof answer))
        return error_new("the process that kept the calls of --last was killed, so they are lost");
    *let_go = answer.let_go;
    return answer.errnum ? error_errno((int)answer.errnum, "cannot write the calls of --last")
                         : NULL;
}

/* Makes each kind of blocking or partial system call 10,000 times, with no retry, and prints how
 * many came back short, failed or timed out late. All three must be 0 for every kind. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    CALLS = 10000,
    SIZE = 12 << 10, /* several pages, and more than the buffers below hold */
    LATE_NS = 2000000000,
};

/* What one thread calls on. */
struct ends {
    int fd, other;
    char data[SIZE];
};

static const struct timespec brief = {0, 20000};
static int semaphores;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *drain(void *argument)
{
    static _Thread_local char data[SIZE];
    while (read(((struct ends *)argument)->other, data, SIZE) != 0)
        continue;
    return NULL;
}

static void *feed(void *argument)
{
    static char data[SIZE / 2];
    while (send(((struct ends *)argument)->other, data, sizeof data, MSG_NOSIGNAL) != 0)
        continue;
    return NULL;
}

static void open_sockets(struct ends *ends)
{
    socketpair(AF_UNIX, SOCK_STREAM, 0, &ends->fd);
    setsockopt(ends->fd, SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 2}, sizeof(int));
}

static void open_drained_socket(struct ends *ends)
{
    open_sockets(ends);
    pthread_create(&(pthread_t){0}, NULL, drain, ends);
}

static void open_fed_socket(struct ends *ends)
{
    open_sockets(ends);
    setsockopt(ends->other, SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 2}, sizeof(int));
    pthread_create(&(pthread_t){0}, NULL, feed, ends);
}

static void open_silent_socket(struct ends *ends)
{
    open_sockets(ends);
    setsockopt(ends->fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
}

static void open_drained_pipe(struct ends *ends)
{
    int fds[2];
    if (pipe(fds) < 0)
        abort();
    *ends = (struct ends){.fd = fds[1], .other = fds[0]};
    fcntl(ends->fd, F_SETPIPE_SZ, 8 << 10);
    pthread_create(&(pthread_t){0}, NULL, drain, ends);
}

static void open_random(struct ends *ends)
{
    ends->fd = open("/dev/urandom", O_RDONLY);
}

static void open_files(struct ends *ends)
{
    ends->fd = memfd_create("to", 0);
    ends->other = memfd_create("from", 0);
    if (write(ends->other, ends->data, SIZE) != SIZE)
        abort();
}

static void open_epoll(struct ends *ends)
{
    ends->fd = epoll_create1(0);
}

static long timed_out(long result, int errnum)
{
    return result < 0 && errno == errnum ? 0 : -1;
}

static sigset_t *only(int signal, sigset_t *set)
{
    sigemptyset(set);
    if (signal)
        sigaddset(set, signal);
    return set;
}

/* Each is its name, the threads that share its calls, how they begin, its result, and the call. */
#define VECTOR (&(struct iovec){e->data, SIZE})
#define MESSAGE (&(struct msghdr){.msg_iov = VECTOR, .msg_iovlen = 1})
#define KINDS(X)                                                                                   \
    X(read, 1, open_random, SIZE, read(e->fd, e->data, SIZE))                                      \
    X(getrandom, 1, NULL, SIZE, syscall(SYS_getrandom, e->data, SIZE, 0))                          \
    X(sendfile, 1, open_files, SIZE,                                                               \
      (lseek(e->fd, 0, SEEK_SET), sendfile(e->fd, e->other, &(off_t){0}, SIZE)))                   \
    X(write, 1, open_drained_pipe, SIZE, write(e->fd, e->data, SIZE))                              \
    X(writev, 1, open_drained_socket, SIZE, writev(e->fd, VECTOR, 1))                              \
    X(sendmsg, 1, open_drained_socket, SIZE, sendmsg(e->fd, MESSAGE, 0))                           \
    X(recv_waitall, 1, open_fed_socket, SIZE, recv(e->fd, e->data, SIZE, MSG_WAITALL))             \
    X(recv_timeout, 40, open_silent_socket, 0, timed_out(recv(e->fd, e->data, 1, 0), EAGAIN))      \
    X(epoll_wait, 10, open_epoll, 0, epoll_wait(e->fd, &(struct epoll_event){0}, 1, 1))            \
    X(ppoll, 1, NULL, 0, ppoll(NULL, 0, &brief, only(0, &(sigset_t){0})))                          \
    X(select, 1, NULL, 0, select(0, NULL, NULL, NULL, &(struct timeval){0, 20}))                   \
    X(nanosleep, 1, NULL, 0, nanosleep(&brief, NULL))                                              \
    X(futex, 1, NULL, 0,                                                                           \
      timed_out(syscall(SYS_futex, &(int){0}, FUTEX_WAIT, 0, &brief), ETIMEDOUT))                  \
    X(sigtimedwait, 1, NULL, 0,                                                                    \
      timed_out(sigtimedwait(only(SIGUSR1, &(sigset_t){0}), NULL, &brief), EAGAIN))                \
    X(semtimedop, 1, NULL, 0,                                                                      \
      timed_out(semtimedop(semaphores, &(struct sembuf){.sem_op = -1}, 1, &brief), EAGAIN))

#define DEFINE(name, threads, begin, result, call)                                                 \
    static long call_##name(struct ends *e)                                                        \
    {                                                                                              \
        (void)e;                                                                                   \
        return call;                                                                               \
    }
KINDS(DEFINE)

static struct kind {
    const char *name;
    int threads;
    void (*begin)(struct ends *);
    long result, (*call)(struct ends *);
    _Atomic int calls, cut_short, failed, late;
} kinds[] = {
#define ROW(name, threads, begin, result, call)                                                    \
    {#name, threads, begin, result, call_##name, .late = 0},
    KINDS(ROW)};

static void *make_calls(void *argument)
{
    struct kind *kind = argument;
    struct ends *ends = calloc(1, sizeof *ends);
    if (kind->begin)
        kind->begin(ends);
    for (int i = 0; i < CALLS / kind->threads; i++) {
        /* Time in user mode, so that signals also come just as the call begins. */
        long start = now_ns();
        while (now_ns() < start + 3000)
            continue;
        long result = kind->call(ends);
        kind->calls++;
        kind->failed += result < 0;
        kind->cut_short += result >= 0 && result != kind->result;
        kind->late += !kind->result && now_ns() - start > LATE_NS;
    }
    return NULL;
}

int main(void)
{
    enum {
        KIND_COUNT = sizeof kinds / sizeof *kinds
    };
    pthread_t threads[100];
    int count = 0;
    semaphores = semget(IPC_PRIVATE, 1, 0600);
    for (struct kind *kind = kinds; kind < kinds + KIND_COUNT; kind++) {
        for (int i = 0; i < kind->threads; i++)
            pthread_create(&threads[count++], NULL, make_calls, kind);
    }
    /* A signal that is ignored interrupts a call only under a tracer. */
    while (count > 0) {
        for (int i = 0; i < count; i++)
            pthread_kill(threads[i], SIGCHLD);
        usleep(20000);
        while (count > 0 && pthread_tryjoin_np(threads[count - 1], NULL) == 0)
            count--;
    }
    semctl(semaphores, 0, IPC_RMID);
    for (struct kind *kind = kinds; kind < kinds + KIND_COUNT; kind++)
        printf("%s calls=%d short=%d failed=%d late=%d\n", kind->name, kind->calls, kind->cut_short,
               kind->failed, kind->late);
    return 0;
}

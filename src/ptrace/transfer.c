#include "ptrace/transfer.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "ptrace/descriptor.h"
#include "ptrace/stack.h"
#include "target/memory.h"

enum {
    NO_ARGUMENT = -1,
    DEVICE_BLOCK = 4096, /* the memory devices look for signals only between pages */
};

/* Each of `data` and `size` is the number of an argument. */
static const struct transfer {
    long number;
    enum {
        BUFFER,
        VECTOR_OF_BUFFERS,
        MESSAGE,
    } form;
    int data, size;
} transfers[] = {
    {SYS_write, BUFFER, 1, 2},
    {SYS_sendto, BUFFER, 1, 2},
    {SYS_read, BUFFER, 1, 2},
    {SYS_recvfrom, BUFFER, 1, 2},
    {SYS_getrandom, BUFFER, 0, 1},
    {SYS_sendfile, BUFFER, NO_ARGUMENT, 3},
    {SYS_writev, VECTOR_OF_BUFFERS, 1, 2},
    {SYS_sendmsg, MESSAGE, 1, NO_ARGUMENT},
    {SYS_recvmsg, MESSAGE, 1, NO_ARGUMENT},
};

static const struct transfer *find_transfer(long number)
{
    for (size_t i = 0; i < ARRAY_SIZE(transfers); i++) {
        if (transfers[i].number == number)
            return &transfers[i];
    }
    return NULL;
}

static bool receives(const struct system_call *call)
{
    return call->number == SYS_recvfrom || call->number == SYS_recvmsg;
}

static uint64_t receive_flags(const struct system_call *call)
{
    return call->arguments[call->number == SYS_recvmsg ? 2 : 3];
}

/* For most reads a short count is the usual result. */
static bool wants_all(pid_t tid, const struct system_call *call)
{
    int fd = (int)call->arguments[0], type = 0;
    if (call->number == SYS_read)
        return call->result % DEVICE_BLOCK == 0 && descriptor_is_endless(tid, fd);
    return !receives(call) ||
           ((receive_flags(call) & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
            descriptor_socket_option(tid, fd, SO_TYPE, &type, sizeof type) && type == SOCK_STREAM);
}

/* The bytes that come next, up to the end of their buffer. Its size is 0 if there are none. */
static struct iovec find_rest(pid_t tid, const struct transfer *transfer,
                              const struct system_call *call)
{
    uint64_t data = transfer->data == NO_ARGUMENT ? 0 : call->arguments[transfer->data];
    size_t size = transfer->size == NO_ARGUMENT ? 0 : call->arguments[transfer->size];
    size_t done = (size_t)call->result;
    struct iovec none = {0};
    if (transfer->form == BUFFER)
        return done < size ? (struct iovec){(void *)(data + done), size - done} : none;

    /* A receiver that takes ancillary data gets short counts where such data begins. */
    struct msghdr message = {.msg_iov = (struct iovec *)data, .msg_iovlen = size};
    if (transfer->form == MESSAGE &&
        (!memory_read(memory_of(tid), data, &message, sizeof message) ||
         (receives(call) && message.msg_control)))
        return none;
    struct iovec parts[IOV_MAX];
    if (message.msg_iovlen > IOV_MAX || !memory_read(memory_of(tid), (uint64_t)message.msg_iov,
                                                     parts, message.msg_iovlen * sizeof *parts))
        return none;
    for (size_t i = 0; i < message.msg_iovlen; done -= parts[i++].iov_len) {
        if (done < parts[i].iov_len)
            return (struct iovec){(char *)parts[i].iov_base + done, parts[i].iov_len - done};
    }
    return none;
}

/* On a descriptor that does not block, the second try just ends in EAGAIN, and the count stands. */
bool transfer_is_short(pid_t tid, const struct system_call *call)
{
    const struct transfer *transfer = call->result > 0 ? find_transfer(call->number) : NULL;
    return transfer && find_rest(tid, transfer, call).iov_len && wants_all(tid, call);
}

bool transfer_ask_for_rest(pid_t tid, uint64_t sp, struct system_call *call)
{
    const struct transfer *transfer = find_transfer(call->number);
    struct iovec rest = find_rest(tid, transfer, call);
    uint64_t data = (uint64_t)rest.iov_base, size = rest.iov_len;
    if (transfer->form != BUFFER) {
        struct {
            struct iovec part;
            struct msghdr message;
        } scratch = {rest, {.msg_iovlen = 1}};
        uint64_t place = (sp - STACK_RED_ZONE - sizeof scratch) & ~UINT64_C(15);
        scratch.message.msg_iov = (struct iovec *)place;
        if (!stack_write(tid, place, &scratch, sizeof scratch))
            return false;
        data = transfer->form == MESSAGE ? place + sizeof scratch.part : place;
        size = 1;
    }
    if (transfer->data != NO_ARGUMENT)
        call->arguments[transfer->data] = data;
    if (transfer->size != NO_ARGUMENT)
        call->arguments[transfer->size] = size;
    return true;
}

bool transfer_may_have_begun(const struct system_call *call)
{
    if (receives(call))
        return receive_flags(call) & MSG_WAITALL;
    return (find_transfer(call->number) && call->number != SYS_read) ||
           call->number == SYS_pwritev2 || call->number == SYS_sendmmsg ||
           call->number == SYS_recvmmsg || call->number == SYS_splice ||
           call->number == SYS_io_uring_enter;
}

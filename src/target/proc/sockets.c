#include "target/proc/sockets.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/proc/procfs.h"

enum {
    /* The kernel takes milliseconds to list its sockets. That gets one part in this many of a CPU.
     */
    LISTING_SHARE = 40,
    LISTING_BURST_NS = 100 * NS_PER_MS,
    LISTED_LIMIT = 4096,
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static int option_of(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static void describe_internet(int fd, struct descriptor *socket)
{
    union address own = {0}, peer = {0};
    socklen_t size = sizeof own;
    getsockname(fd, &own.any, &size);
    /* Unlike getpeername, this also answers while the connection is being made. */
    getsockopt(fd, SOL_SOCKET, SO_PEERNAME, &peer, &size);
    socket->own_port = ntohs(own.v4.sin_port); /* both families have it there */
    socket->peer_port = ntohs(peer.v4.sin_port);
    const union address *shown = socket->is_listening ? &own : &peer;
    if (socket->family == AF_INET)
        memcpy(socket->address, &shown->v4.sin_addr, sizeof shown->v4.sin_addr);
    else
        memcpy(socket->address, &shown->v6.sin6_addr, sizeof shown->v6.sin6_addr);
}

static void describe_unix(int fd, struct descriptor *socket)
{
    const socklen_t head = offsetof(struct sockaddr_un, sun_path);
    union address address = {0};
    socklen_t size = sizeof address;
    socket->is_own_path = getpeername(fd, &address.any, &size) < 0 || size <= head;
    if (socket->is_own_path) {
        size = sizeof address;
        if (getsockname(fd, &address.any, &size) < 0)
            return;
    }
    socket->path_size = MIN(MAX(size, head), (socklen_t)sizeof address) - head;
    memcpy(socket->path, address.local.sun_path, socket->path_size);
}

/* Or -1. The copy is only asked questions, and is closed within microseconds. */
static int copy_socket(pid_t pid, int fd, uint64_t inode)
{
    struct stat status;
    auto_close int process = (int)syscall(SYS_pidfd_open, pid, 0);
    int copy = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    if (copy >= 0 && (fstat(copy, &status) < 0 || status.st_ino != inode)) {
        close(copy);
        return -1;
    }
    return copy;
}

static bool describe_copy(pid_t pid, int fd, struct descriptor *socket)
{
    auto_close int copy = copy_socket(pid, fd, socket->inode);
    if (copy < 0)
        return false;
    socket->family = (uint16_t)option_of(copy, SO_DOMAIN);
    socket->protocol = (uint16_t)option_of(copy, SO_PROTOCOL);
    socket->is_listening = option_of(copy, SO_ACCEPTCONN) != 0;
    if (socket->family == AF_INET || socket->family == AF_INET6)
        describe_internet(copy, socket);
    else if (socket->family == AF_UNIX)
        describe_unix(copy, socket);
    return true;
}

/* Appends the lines of a process's `cgroup` file that are about its traffic. */
static void put_traffic_class(pid_t pid, struct buffer *out)
{
    cleanup(buffer_deinit) struct buffer groups = {0};
    procfs_read(pid, "cgroup", &groups);
    for (struct str rest = buffer_str(&groups); rest.size;) {
        struct str line = str_next_piece(&rest, '\n');
        if (memmem(line.data, line.size, ":net_", strlen(":net_")))
            buffer_put(out, line.data, line.size);
    }
}

/* Under cgroups of version 1, a socket takes the traffic class of whoever gets a copy of it. */
static bool is_copy_harmless(pid_t pid)
{
    cleanup(buffer_deinit) struct buffer own = {0};
    cleanup(buffer_deinit) struct buffer target = {0};
    put_traffic_class(getpid(), &own);
    put_traffic_class(pid, &target);
    return str_equal(buffer_str(&own), buffer_str(&target));
}

/* "0: 0100007F:9C40 0100007F:1538 01 ... 31415 ...", with each word of an address as a number. */
static bool parse_listed(const char *line, struct descriptor *socket, unsigned *state)
{
    char own[33] = "", peer[33] = "";
    uint16_t own_port, peer_port;
    uint64_t inode;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers */
    if (sscanf(line, "%*s %32[^:]:%hx %32[^:]:%hx %x %*s %*s %*s %*s %*s %" SCNu64, own, &own_port,
               peer, &peer_port, state, &inode) != 6 ||
        inode != socket->inode)
        return false;
    socket->family = strlen(own) > 8 ? AF_INET6 : AF_INET;
    socket->protocol = IPPROTO_TCP;
    socket->is_listening = *state == TCP_LISTEN;
    socket->own_port = own_port;
    socket->peer_port = peer_port;
    for (size_t i = 0; i < sizeof socket->address; i += sizeof(uint32_t)) {
        char digits[9] = "";
        memcpy(digits, (socket->is_listening ? own : peer) + 2 * i, sizeof digits - 1);
        uint32_t word = (uint32_t)strtoul(digits, NULL, 16);
        memcpy(socket->address + i, &word, sizeof word);
    }
    return true;
}

static void describe_listed(struct socket_reader *reader, pid_t tid, int fd,
                            struct descriptor *socket)
{
    char protocol[32] = "", line[256];
    uint64_t now_ns = clock_now(), cpu_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);
    auto_free char *link = xasprintf("/proc/%d/fd/%d", tid, fd);
    if (reader->paid_until_ns > now_ns + (uint64_t)LISTING_SHARE * LISTING_BURST_NS ||
        getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1) < 0 ||
        !starts_with(protocol, "TCP"))
        return;
    auto_free char *path = xasprintf("/proc/%d/net/%s", tid, protocol[3] ? "tcp6" : "tcp");
    auto_fclose FILE *list = fopen(path, "re");
    unsigned state = 0;
    bool is_found = false;
    while (list && !is_found && fgets(line, sizeof line, list))
        is_found = parse_listed(line, socket, &state);
    reader->paid_until_ns = MAX(reader->paid_until_ns, now_ns) +
                            LISTING_SHARE * (clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
    if (reader->listed.size >= LISTED_LIMIT)
        map_deinit_and_free(&reader->listed);
    if (is_found && state != TCP_SYN_SENT) /* after a failure, it may try another address */
        map_put_pointer(&reader->listed, socket->inode, xmemdup(socket, sizeof *socket));
}

void socket_describe(struct socket_reader *reader, pid_t tid, int fd, struct descriptor *socket)
{
    if (!reader->is_checked)
        reader->may_copy = is_copy_harmless(reader->pid);
    reader->is_checked = true;
    const struct descriptor *listed = map_get_pointer(&reader->listed, socket->inode);
    if (listed)
        *socket = *listed;
    else if (!reader->may_copy || !describe_copy(reader->pid, fd, socket))
        describe_listed(reader, tid, fd, socket);
}

uint64_t connection_known_since_ns(const struct socket_reader *reader, int fd,
                                   const struct descriptor *socket)
{
    struct tcp_info info;
    bool is_asked = reader->may_copy && socket->protocol == IPPROTO_TCP && !socket->is_listening;
    auto_close int copy = is_asked ? copy_socket(reader->pid, fd, socket->inode) : -1;
    uint64_t now_ns = clock_now();
    if (copy < 0 || getsockopt(copy, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
        return 0;
    /* The kernel starts each of these at the handshake. */
    uint64_t age_ms = MAX(info.tcpi_last_data_recv, info.tcpi_last_data_sent);
    return now_ns - MIN(now_ns, age_ms * NS_PER_MS);
}

void socket_reader_deinit(struct socket_reader *reader)
{
    map_deinit_and_free(&reader->listed);
}

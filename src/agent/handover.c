#include "agent/handover.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "abi/trace/trace_attach.h"

/* Once pyweft is gone its pid may be another's, so the link is checked before it is opened. */
int handover_open(const char *address)
{
    char path[64], target[128];
    const char *colon = strchr(address, ':');
    if (!colon || (size_t)(colon - address) >= sizeof path)
        return -1;
    *(char *)mempcpy(path, address, (size_t)(colon - address)) = '\0';
    ssize_t size = readlink(path, target, sizeof target - 1);
    if (size < 0)
        return -1;
    target[size] = '\0';
    return strstr(target, colon + 1) ? open(path, O_RDWR | O_CLOEXEC) : -1;
}

int handover_connect(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = strnlen(name, ATTACH_NAME_SIZE);
    memcpy(address.sun_path + 1, name, size);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size)) == 0)
        return fd;
    close(fd);
    return -1;
}

int handover_receive(int socket)
{
    char byte;
    _Alignas(struct cmsghdr) char room[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = room,
                             .msg_controllen = sizeof room};
    int fd = -1;
    const struct cmsghdr *header =
        recvmsg(socket, &message, MSG_CMSG_CLOEXEC) == 1 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
    return fd;
}

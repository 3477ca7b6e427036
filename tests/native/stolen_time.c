/* Preloaded, hides the time on the run queue, as the time that a hypervisor takes is hidden. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    char link[32], path[64] = "";
    ssize_t count = syscall(SYS_pread64, fd, buffer, size, offset);
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (count > 0 && readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/schedstat")) {
        for (char *digit = (char *)memchr(buffer, ' ', (size_t)count) + 1; *digit != ' '; digit++)
            *digit = '0';
    }
    return count;
}

/* Usage: plain_copy PID BYTES. Prints the seconds that it takes to copy so much of its heap. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    size_t left = strtoull(argv[2], NULL, 10);
    char line[4096], *copy = malloc(left), *next = copy;
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "r");
    double start = now();
    while (maps && left && fgets(line, sizeof line, maps)) {
        char *rest;
        uintptr_t first = strtoull(line, &rest, 16), size = strtoull(rest + 1, &rest, 16) - first;
        struct iovec local = {next, size < left ? size : left};
        struct iovec remote = {(void *)first,
                               local.iov_len}; /* NOLINT(performance-no-int-to-ptr) */
        ssize_t count = rest[2] == 'w' ? process_vm_readv(pid, &local, 1, &remote, 1, 0) : 0;
        next += count > 0 ? count : 0;
        left -= count > 0 ? (size_t)count : 0;
    }
    printf("%f\n", now() - start);
    free(copy);
    return !maps || fclose(maps) != 0;
}

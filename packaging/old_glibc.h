/*
 * What pyweft uses of later C libraries than glibc 2.28. Only a wheel is built against one that
 * old, and cmake/wheel.cmake includes this in every file then.
 */
#pragma once

#include <asm/unistd.h>
#include <dirent.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define AT_MINSIGSTKSZ 51

#define PTRACE_GET_SYSCALL_INFO 0x420e
#define PTRACE_SYSCALL_INFO_ENTRY 1

/* The start of the kernel's, whose header cannot be included along with <sys/ptrace.h>. */
struct __ptrace_syscall_info {
    uint8_t op;
    uint32_t arch;
    uint64_t instruction_pointer, stack_pointer;
    struct {
        uint64_t nr, args[6];
    } entry;
};

static inline pid_t gettid(void)
{
    return (pid_t)syscall(__NR_gettid);
}

static inline void closefrom(int lowest)
{
    if (syscall(__NR_close_range, lowest, ~0U, 0) == 0) /* Linux 5.9 */
        return;
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        int fd = atoi(entry->d_name);
        if (entry->d_name[0] != '.' && fd >= lowest && fd != dirfd(directory))
            close(fd);
    }
    closedir(directory);
}

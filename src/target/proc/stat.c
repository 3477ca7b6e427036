#include "target/proc/stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

/* As proc(5) numbers them. */
enum {
    FIELD_NAME = 2,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_START_TIME = 22,
    FIELD_CODE_END = 27,
    FIELD_STACK_START = 28,
    FIELD_CPU = 39,
};

struct proc_stat proc_stat_read(pid_t pid, pid_t tid)
{
    char path[64], text[1024] = "";
    snprintf(path, sizeof path, tid ? "/proc/%d/task/%d/stat" : "/proc/%d/stat", pid, tid);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* The name may hold anything. */
    const char *next = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    uint64_t fields[FIELD_CPU + 1] = {0};
    for (int i = FIELD_NAME + 1; i <= FIELD_CPU && next && (next = strchr(next, ' ')); i++)
        fields[i] = strtoull(++next, NULL, 10);
    /* Until an exec has loaded the code, the start of the stack is not the final one. */
    if (!fields[FIELD_CODE_END])
        fields[FIELD_STACK_START] = 0;
    return (struct proc_stat){fields[FIELD_MINOR_FAULTS] + fields[FIELD_MAJOR_FAULTS],
                              fields[FIELD_START_TIME], fields[FIELD_STACK_START],
                              fields[FIELD_CPU]};
}

#include "target/proc/blocked_call.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"
#include "target/proc/procfs.h"
#include "target/system_call.h"

enum {
    LINE_SIZE = 512
};

static bool read_line(int fd, char line[LINE_SIZE])
{
    ssize_t size = fd < 0 ? -1 : pread(fd, line, LINE_SIZE - 1, 0);
    line[MAX(size, 0)] = '\0';
    return size > 0;
}

int blocked_call_open(pid_t pid, pid_t tid)
{
    int fd = procfs_open_thread_file(pid, tid, "syscall");
    return fd < 0 && errno == EACCES ? procfs_open_thread_file(pid, tid, "stat") : fd;
}

/* `fields` are those of `stat` after the name. */
static enum thread_activity parse_state(const char *fields, struct blocked_call *call)
{
    enum {
        STACK_FIELD = 25 /* which is 0 for a thread that is exiting, or that may not be traced */
    };
    const char *stack = fields;
    for (int i = 0; stack && i < STACK_FIELD; i++)
        stack = strchr(stack + 1, ' ');
    if (!stack || !strtoull(stack, NULL, 10))
        return ACTIVITY_UNKNOWN;
    *call = (struct blocked_call){.number = -1};
    return fields[1] == 'R' ? ACTIVITY_RUNNING : ACTIVITY_BLOCKED;
}

/* The line is "running", "-1 SP PC" or "NUMBER ARGUMENT... SP PC". */
enum thread_activity blocked_call_read(int fd, struct blocked_call *call)
{
    char line[LINE_SIZE], *next = line;
    if (!read_line(fd, line))
        return ACTIVITY_UNKNOWN;
    if (line[0] == 'r')
        return ACTIVITY_RUNNING;
    const char *name_end = strrchr(line, ')');
    if (name_end)
        return parse_state(name_end + 1, call);

    *call = (struct blocked_call){.number = strtol(next, &next, 10)};
    struct registers *registers = &call->registers;
    for (int i = 0; call->number >= 0 && i < SYSCALL_ARGUMENT_COUNT; i++) {
        registers->value[arch_syscall_arguments[i]] = strtoull(next, &next, 16);
        registers->known |= REGISTER_BIT(arch_syscall_arguments[i]);
    }
    call->first_argument = registers->value[arch_syscall_arguments[0]];
    registers->value[REGISTER_SP] = strtoull(next, &next, 16);
    registers->value[REGISTER_PC] = strtoull(next, &next, 16);
    registers->known |= REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    /* An exiting thread has no registers, and one inside exec has those of its last program. */
    return registers->value[REGISTER_SP] && call->number != SYS_execve &&
                   call->number != SYS_execveat
               ? ACTIVITY_BLOCKED
               : ACTIVITY_UNKNOWN;
}

bool schedule_read(int fd, struct schedule *schedule)
{
    char line[LINE_SIZE], *next = line;
    read_line(fd, line);
    schedule->run_ns = strtoull(next, &next, 10);
    schedule->ready_ns = strtoull(next, &next, 10);
    schedule->switches = strtoull(next, &next, 10);
    return schedule->switches > 0;
}

struct system_call_name system_call_name(long number)
{
    struct system_call_name name;
    const char *known = arch_call_name(number);
    if (known)
        snprintf(name.text, sizeof name.text, "%s", known);
    else
        snprintf(name.text, sizeof name.text, "syscall_%ld", number);
    return name;
}

#include "agent/sandbox.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FILTER_LIMIT = 256,
    INSTRUCTION_LIMIT = 32768, /* the kernel's, for all the filters of a thread */
};

bool sandbox_is_active;
void (*sandbox_before_filter)(const struct sock_fprog *filter);
bool (*sandbox_takes_call)(long number, const long arguments[6]);

/* Hooks read these without a lock. A filter's `len` is set last, and is 0 if it was refused. */
static struct sock_fprog filters[FILTER_LIMIT];
static struct sock_filter instructions[INSTRUCTION_LIMIT];
static size_t filter_count, instruction_count;
static bool forbids_all; /* in strict mode, or since a filter could not be copied */

static int (*next_prctl)(int option, ...);
static long (*next_syscall)(long number, ...);

/* An allocator may call either function before this has run, and dlsym would call it back. */
__attribute__((constructor)) static void find_next(void)
{
    next_prctl = dlsym(RTLD_NEXT, "prctl");
    next_syscall = dlsym(RTLD_NEXT, "syscall");
}

bool sandbox_allows(long number, const long arguments[6])
{
    size_t count = __atomic_load_n(&filter_count, __ATOMIC_ACQUIRE);
    for (size_t i = 0; i < count && i < FILTER_LIMIT; i++) {
        size_t length = __atomic_load_n(&filters[i].len, __ATOMIC_ACQUIRE);
        if (length && seccomp_forbids(filters[i].filter, length, number, arguments))
            return false;
    }
    return !forbids_all;
}

bool sandbox_allows_all(const struct expected_call *calls)
{
    while (calls->name && sandbox_allows(calls->number, calls->arguments))
        calls++;
    return !calls->name;
}

/* Returns the copy, or NULL. Programs pass a null pointer to learn whether there is seccomp. */
static struct sock_fprog *copy_filter(const struct sock_fprog *program)
{
    if (!program || !program->filter || !program->len || program->len > BPF_MAXINSNS)
        return NULL;
    if (sandbox_before_filter)
        sandbox_before_filter(program);
    size_t index = __atomic_fetch_add(&filter_count, 1, __ATOMIC_ACQ_REL);
    size_t start = __atomic_fetch_add(&instruction_count, program->len, __ATOMIC_RELAXED);
    sandbox_is_active = true;
    if (index >= FILTER_LIMIT || start + program->len > INSTRUCTION_LIMIT) {
        forbids_all = true;
        return NULL;
    }
    filters[index].filter = instructions + start;
    agent_copy(instructions + start, program->filter, program->len * sizeof *program->filter);
    __atomic_store_n(&filters[index].len, program->len, __ATOMIC_SEQ_CST);
    return &filters[index];
}

static long call(bool is_prctl, long number, const long a[6])
{
    if (is_prctl && next_prctl)
        return next_prctl((int)a[0], a[1], a[2], a[3], a[4]);
    if (next_syscall)
        return next_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    long result = arch_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if ((unsigned long)result <= -4096UL)
        return result;
    errno = (int)-result;
    return -1;
}

static long intercept(bool is_prctl, long number, const long a[6])
{
    if (sandbox_takes_call && sandbox_takes_call(number, a))
        return 0;
    bool sets_mode = number == SYS_prctl && (int)a[0] == PR_SET_SECCOMP;
    if (!sets_mode && number != SYS_seccomp)
        return call(is_prctl, number, a);
    /* With flags, strict mode is refused, which is another way to ask whether there is seccomp. */
    if (sets_mode ? (int)a[1] == SECCOMP_MODE_STRICT
                  : (int)a[0] == SECCOMP_SET_MODE_STRICT && !(int)a[1] && !a[2]) {
        if (sandbox_before_filter)
            sandbox_before_filter(NULL);
        sandbox_is_active = forbids_all = true;
    }
    bool is_filter =
        sets_mode ? (int)a[1] == SECCOMP_MODE_FILTER : (int)a[0] == SECCOMP_SET_MODE_FILTER;
    struct sock_fprog *copy = is_filter ? copy_filter((const struct sock_fprog *)a[2]) : NULL;
    long result = call(is_prctl, number, a);
    if (copy && result < 0)
        __atomic_store_n(&copy->len, 0, __ATOMIC_RELEASE);
    return result;
}

/* NOLINTBEGIN(clang-analyzer-valist.Uninitialized): clang 14 misses va_start after one file */

static long wrap_syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < 6; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    return intercept(false, number, arguments);
}

static int wrap_prctl(int option, ...)
{
    long arguments[6] = {option};
    va_list list;
    va_start(list, option);
    for (size_t i = 1; i < 5; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    return (int)intercept(true, SYS_prctl, arguments);
}

/* NOLINTEND(clang-analyzer-valist.Uninitialized) */

/* NOLINTBEGIN(readability-redundant-declaration) */
long syscall(long, ...) __attribute__((alias("wrap_syscall"), visibility("default")));
int prctl(int option, ...) __attribute__((alias("wrap_prctl"), visibility("default")));
/* NOLINTEND(readability-redundant-declaration) */

void *sandbox_wrapper_of(void *function)
{
    if (function && function == (void *)next_prctl)
        return (void *)wrap_prctl;
    return function && function == (void *)next_syscall ? (void *)wrap_syscall : function;
}

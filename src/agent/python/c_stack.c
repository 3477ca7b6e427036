#include "agent/python/c_stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "abi/trace/trace_calls.h"
#include "agent/thread.h"

enum {
    /* A stack is nearly full when less than this part of it and this many bytes are left. */
    RESERVE_SHARE = 16,
    RESERVE_SIZE = 16 << 10,
    GUARD_SIZE = PAGE_SIZE_LIMIT,
};

agent_thread_local uintptr_t c_stack_end, c_stack_size;

/* RLIMIT_STACK as it was when the stack was found. It is the size of the main thread's. */
static agent_thread_local rlim_t found_limit;

static rlim_t read_limit(void)
{
    struct rlimit limit = {0};
    agent_syscall(SYS_prlimit64, 0, RLIMIT_STACK, 0, (long)&limit, 0, 0);
    return limit.rlim_cur;
}

/* Leaves the bounds as they are if it fails. */
static void read_bounds(void *context)
{
    (void)context;
    pthread_attr_t attributes;
    void *low;
    size_t size;
    found_limit = read_limit();
    if (!sandbox_allows_all(STACK_CALLS) || pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        c_stack_end = (uintptr_t)low + size;
        c_stack_size = size;
    }
    pthread_attr_destroy(&attributes);
}

void c_stack_find(void)
{
    if (c_stack_size)
        return;
    c_stack_size = SIZE_MAX;
    read_bounds(NULL);
}

static bool is_in_reserve(void)
{
    uintptr_t left = agent_stack_pointer() - (c_stack_end - c_stack_size);
    return left < c_stack_size / RESERVE_SHARE + RESERVE_SIZE;
}

bool c_stack_is_nearly_full(void)
{
    if (!is_in_reserve())
        return false;
    /* A program that recurses deeply often raises the limit first. */
    struct agent_thread *thread = read_limit() != found_limit ? agent_hold() : NULL;
    if (thread) {
        agent_thread_call_out(thread, read_bounds, NULL);
        agent_release(thread);
    }
    return is_in_reserve();
}

void *c_stack_call_on_extension(void *(*function)(void *context), void *context)
{
    size_t size = (c_stack_size / 2 / GUARD_SIZE + 3) * GUARD_SIZE;
    char *stack = agent_map(size);
    if (!stack)
        return function(context);
    agent_syscall(SYS_mprotect, (long)stack, GUARD_SIZE, PROT_NONE, 0, 0, 0);

    /* Wherever the extension lies, all of it counts as deep and none of it as the reserve. */
    uintptr_t own_end = c_stack_end, own_size = c_stack_size;
    c_stack_end = UINTPTR_MAX;
    c_stack_size = 1;
    void *result = agent_call_on_stack(context, function, stack + size);
    c_stack_end = own_end;
    c_stack_size = own_size;
    agent_unmap(stack, size);
    return result;
}

#include "agent/python/c_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    EXTRA_SHARE = 6 /* the interpreter needs about a twelfth */
};

agent_thread_local uintptr_t c_stack_end, c_stack_size;

void c_stack_find(void)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (c_stack_size)
        return;
    c_stack_size = SIZE_MAX;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
        c_stack_end = (uintptr_t)low + size;
        c_stack_size = size;
    }
    pthread_attr_destroy(&attributes);
}

void c_stack_make_room(void)
{
    static agent_thread_local bool has_tried;
    if (has_tried || !c_stack_is_deeper_than(2))
        return;
    has_tried = true;
    int saved_errno = errno;
    struct rlimit limit;
    if (gettid() == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY) {
        limit.rlim_cur += limit.rlim_cur / EXTRA_SHARE;
        limit.rlim_max = limit.rlim_max < limit.rlim_cur ? limit.rlim_cur : limit.rlim_max;
        setrlimit(RLIMIT_STACK, &limit);
    }
    errno = saved_errno;
}

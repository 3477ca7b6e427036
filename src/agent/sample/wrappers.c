#include "agent/sample/wrappers.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "abi/sample_calls.h"
#include "agent/exec.h"
#include "agent/sample/allocations/allocations.h"
#include "agent/sample/allocations/blocks.h"
#include "agent/sample/crashes.h"
#include "agent/sample/module.h"
#include "agent/sample/ticks.h"

#define exported __attribute__((visibility("default")))

bool wrappers_missed_a_thread;

static struct {
    int (*pthread_create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*sigaltstack)(const stack_t *, stack_t *);
    int (*dlclose)(void *);
    void (*exit)(int);
} next;

/* Another library's constructor may call a wrapper before this has run. */
__attribute__((constructor)) static void find_next(void)
{
    if (next.exit)
        return;
    next.pthread_create = dlsym(RTLD_NEXT, "pthread_create");
    next.sigaltstack = dlsym(RTLD_NEXT, "sigaltstack");
    next.dlclose = dlsym(RTLD_NEXT, "dlclose");
    next.exit = dlsym(RTLD_NEXT, "_exit");
}

static bool is_sampling_caller(void)
{
    return session_is_sampling() && session_is_callers();
}

/* Stacks can be decoded only while the code in them is still mapped. */
static void wait_for_reader(void)
{
    if (threads_have_unread_samples())
        session_sync();
}

static void *start_thread(void *argument)
{
    struct sampled_thread *thread = argument;
    thread_adopt(thread, NULL);
    ticks_take_signal();
    if (session_is_sampling())
        ticks_start(thread);
    return thread->routine(thread->argument); /* a jump, which leaves no frame of the agent's */
}

exported int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                            void *(*start_routine)(void *), void *arg)
{
    static bool has_created;
    find_next();
    struct sampled_thread *thread = is_sampling_caller() ? thread_allocate() : NULL;
    if (!thread) {
        wrappers_missed_a_thread = true;
        return next.pthread_create(newthread, attr, start_routine, arg);
    }
    thread->routine = start_routine;
    thread->argument = arg;
    int errnum = next.pthread_create(newthread, attr, start_thread, thread);
    if (errnum)
        thread_free(thread);
    if (!has_created) { /* glibc has just installed its own handler */
        has_created = true;
        ticks_take_signal();
        if (thread_self)
            ticks_resume(thread_self);
    }
    return errnum;
}

exported int sigaltstack(const stack_t *ss, stack_t *oss)
{
    find_next();
    if (!thread_self || session.has_left)
        return next.sigaltstack(ss, oss);
    /* A child of vfork changes a copy, since the original is its parent's. */
    struct signal_stack copy = thread_self->signal_stack;
    long result =
        signal_stack_change(session_is_callers() ? &thread_self->signal_stack : &copy, ss, oss);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : 0;
}

exported int dlclose(void *handle)
{
    find_next();
    if (is_sampling_caller())
        wait_for_reader();
    return next.dlclose(handle);
}

static void prepare_end(void)
{
    if (!is_sampling_caller())
        return;
    crashes_give_way();
    allocations_check_hooks();
    threads_note_end();
    wait_for_reader();
}

__attribute__((destructor)) static void prepare_destructors(void)
{
    if (is_sampling_caller())
        session.process->is_exiting = true;
    prepare_end();
}

exported void _exit(int status)
{
    find_next();
    prepare_end();
    next.exit(status);
    __builtin_unreachable();
}

static void join_after_fork(void)
{
    ticks_forget_parent();
    allocations_forget_parent();
    if (!session_is_sampling()) {
        session.process = NULL;
        session.pid = 0;
        return;
    }
    if (!session_join(ORIGIN_FORK, NULL))
        return;
    struct sampled_thread *thread = thread_self;
    if (!thread && (thread = thread_allocate()))
        thread_adopt(thread, NULL);
    if (thread)
        ticks_start(thread);
}

/* A signal that is pending while it is blocked would outlast the exec, and the handler would not.
 */
static void prepare_exec(void)
{
    prepare_end();
    uint64_t signal = UINT64_C(1) << (SAMPLER_SIGNAL - 1);
    while (session_is_callers() &&
           kernel_call(rt_sigtimedwait, &signal, 0, &(struct timespec){0}, sizeof signal) > 0)
        continue;
}

static bool is_wanted_in_next_program(void)
{
    return session_is_wanted() &&
           (!session.control->only_pid || session.control->only_pid == kernel_call(getpid));
}

/* Even the return from a handler is a system call, so the signals must stop before the filter. */
static void prepare_filter(const struct sock_fprog *filter)
{
    static const struct expected_call calls[] = {SAMPLING_CALLS, {0}};
    const struct expected_call *call = calls;
    while (filter && call->name &&
           (seccomp_run(filter->filter, filter->len, call->number, call->arguments) &
            SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ALLOW)
        call++;
    if (!call->name || !session_is_callers())
        return;
    bool was_sampling = session_is_sampling();
    session.has_left = true;
    ticks_stop();
    crashes_stop();
    if (was_sampling) {
        blocks_doubt();
        session.process->has_left = true;
        session_sync(); /* pyweft closes the perf clocks */
    }
    if (thread_self)
        signal_stack_remove(&thread_self->signal_stack);
}

static bool take_call(long number, const long arguments[6])
{
    if (number == SYS_prctl && (int)arguments[0] == PR_SET_TSC) /* the vDSO would then fault */
        __atomic_store_n(&vdso_clock_gettime, NULL, __ATOMIC_RELAXED);
    /* Before an exec, some programs reset every signal's action, which for this one means death. */
    if (number != SYS_rt_sigaction || (int)arguments[0] != SAMPLER_SIGNAL || !session_is_callers())
        return false;
    ticks_change_action((const void *)arguments[1], (void *)arguments[2]);
    return true;
}

void wrappers_start(void)
{
    static const struct expected_call calls[] = {SAMPLER_LOAD_CALLS, {0}};
    static const struct exec_client client = {SAMPLER_VARIABLE, calls, is_wanted_in_next_program,
                                              .prepare_exec = prepare_exec};
    static bool has_started;
    exec_start(&client, session.control->address);
    crashes_start();
    if (has_started)
        return;
    has_started = true;
    sandbox_before_filter = prepare_filter;
    sandbox_takes_call = take_call;
    vdso_clock_gettime = vdso_find("_clock_gettime");
    pthread_atfork(session_prepare_fork, NULL, join_after_fork);
}
